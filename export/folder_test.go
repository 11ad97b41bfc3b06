package export_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/internal/testkit"
)

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == ".autotune-export" {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		got[name] = string(content)
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("the folder has %q, want %q", got, want)
	}
}

func TestAFolderReplacesOnlyWhatAnExportWrote(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	edit := func(name, content string) {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	testkit.Must(t, export.Folder{"a": []byte("1"), "k/stale": []byte("1"), "k/edited": []byte("1")}.Write(dir))
	edit("notes", "mine")
	edit("k/edited", "mine")
	testkit.Must(t, export.Folder{"a": []byte("2")}.Write(dir))
	after := map[string]string{"a": "2", "k/edited": "mine", "notes": "mine"}
	wantFiles(t, dir, after)

	for _, name := range []string{"notes", "k/edited", "k"} {
		testkit.WantError(t, export.Folder{"a": []byte("3"), name: nil}.Write(dir), name+" is not as an export left it")
		wantFiles(t, dir, after)
	}
	testkit.WantError(t, export.Folder{}.Write(filepath.Join(dir, "notes")), "is a file")
	testkit.WantError(t, export.Folder{}.Write(filepath.Join(dir, "no", "such")), "there is no folder")
}
