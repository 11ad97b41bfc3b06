package library_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/export/library"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/scheduler"
)

func TestNames(t *testing.T) {
	for _, c := range []struct {
		problems []string // each with its name after a bar
		want     string   // the functions, or the refusal
	}{
		{[]string{"sum f32 8x64|", "sum f32 16x32|rows", "sum f32 4x16|also"}, "rows also"},
		{[]string{"sum f32 8x64|", "sum f32 8x64 0|", "sum f16 2x4x64|"}, "sum_f32_kr sum_f32_rk sum_f16_kkr"},
		{[]string{"sum f32 8x64 1 x=128,1|", "sum f32 8x64 1 x=67,1|"}, "sum_f32_kr_strided"},
		{[]string{"sum f32 8x64|a-b", "max f32 8x64|a.b"}, "the name a_b is that of two functions"},
		{[]string{"sum f32 8x64|a", "max f32 8x64|a_workspace"}, "the name a_workspace is that of two functions"},
		{[]string{"sum f32 8x64|a", "sum f32 2x2x64|a"}, "the name a is that of two functions"},
		{[]string{"var f32 8x64|", "var f32 8x64 1 correction=0|"}, "the name var_f32_kr is that of two functions"},
		{[]string{"sum f32 8x64|load"}, "the name load is reserved"},
	} {
		d := tuned.New(t, scheduler.H100)
		for _, problem := range c.problems {
			line, name, _ := strings.Cut(problem, "|")
			d.Tune(line, name, nil)
		}
		l, err := library.Build(d.Selection(), library.Options{})
		if err != nil {
			testkit.WantError(t, err, c.want)
			continue
		}
		var names []string
		for _, f := range l.Functions {
			names = append(names, f.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%q gives %q, want %q", c.problems, got, c.want)
		}
	}
}

func TestAKeywordNamesNoPythonOp(t *testing.T) {
	d := tuned.New(t, scheduler.H100)
	d.Tune("sum f32 8x64", "../../import", nil)
	_, err := build(t, d, library.Options{}).Torch(nil)
	testkit.WantError(t, err, "the name import is reserved in Python")
}

func TestTextCannotLeaveItsComment(t *testing.T) {
	device := scheduler.H100
	device.Name = "card\n#error escaped ??/\r\u202e\\"
	d := tuned.New(t, device)
	d.Tune("sum f32 8x64", device.Name, nil)
	folder, err := build(t, d, library.Options{}).CUDA()
	testkit.Must(t, err)
	for name, text := range folder {
		if bytes.Contains(text, []byte("\n#error")) || bytes.Contains(text, []byte("??/")) || bytes.ContainsAny(text, "\r\u202e") {
			t.Errorf("%s has the text as it was", name)
		}
	}
	if !bytes.Contains(folder["autotune.h"], []byte(`on card\n#error escaped`)) {
		t.Errorf("the header does not name the card:\n%s", folder["autotune.h"])
	}
}

func TestABackwardThatDoesNotBindIsNotUsed(t *testing.T) {
	forward := testkit.Source(t, `
def f(axes):
    output("y", sum(input("x"), axes))
def f_bwd(axes):
    output("dx", input("x") * input("slope", along = other(axes)))
`)
	d := tuned.New(t, scheduler.H100)
	d.Tune(forward+" f32 8x64", "", nil)
	d.Tune(forward+"_bwd f32 8x64", "", nil)
	l := build(t, d, library.Options{})
	if l.Functions[0].Backward != nil || !slices.ContainsFunc(l.Warnings, func(w string) bool { return strings.HasSuffix(w, "is named slope") }) {
		t.Errorf("got the backward %v, and the warnings %q", l.Functions[0].Backward, l.Warnings)
	}
}

func TestTheFirstReleasesDatabaseIsExported(t *testing.T) {
	fixture, err := os.ReadFile(testkit.Root("db/testdata/format-1.bolt"))
	testkit.Must(t, err)
	path := filepath.Join(t.TempDir(), "old.db")
	testkit.Must(t, os.WriteFile(path, fixture, 0o600))
	store, err := db.OpenReadOnly(path)
	testkit.Must(t, err)
	defer store.Close()
	selection, err := export.Select(store, scheduler.H100, export.Filter{})
	testkit.Must(t, err)
	l, err := library.Build(selection, library.Options{})
	testkit.Must(t, err)
	if f := l.Functions[0]; f.Name != "norm" || f.Schema() != "(Tensor x, Tensor w, float eps=1e-06) -> Tensor" {
		t.Errorf("got %s%s", f.Name, f.Schema())
	}
}
