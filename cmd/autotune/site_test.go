package main

import (
	"bytes"
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
)

// site is a folder that commands run in.
type site struct {
	t   *testing.T
	dir string
	env []string
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	testkit.Must(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// output is that of a command which must succeed.
func (s *site) output(name string, args ...string) string {
	s.t.Helper()
	var complaint bytes.Buffer
	cmd := s.command(name, args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s", name, args, err, &complaint)
	}
	return string(out)
}

// coverage has, for each trial of a database, how often it is there. It leaves out
// when it was taken.
func (s *site) coverage(path string) map[string]int {
	rows, err := csv.NewReader(strings.NewReader(s.output("autotune", "export", "--db", path, "--format", "csv", "--all"))).ReadAll()
	testkit.Must(s.t, err)
	when, counts := slices.Index(rows[0], "timed_at"), map[string]int{}
	for _, row := range rows[1:] {
		counts[strings.Join(slices.Delete(row, when, when+1), ",")]++
	}
	return counts
}
