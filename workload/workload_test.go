package workload_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/workload"
)

func read(t *testing.T, text string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "mine.star"), []byte("def f(axes):\n    output('y', -input('x'))\n"), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "w.csv"), []byte(text), 0o600))
	problems, err := workload.Read(filepath.Join(dir, "w.csv"))
	var lines []string
	for _, p := range problems {
		lines = append(lines, fmt.Sprint(p.Label, p.Problem.Arguments, p.Calls))
	}
	return strings.Join(lines, "\n"), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "op,dtype,shape,axes,args,calls\nrms_norm,bf16,8x4096,,eps=0.5,3\nsum,f32,4x5x6,0+2,,\nmine.star:f,f16,9,,,\n"
	const want = "rms_norm bf16 8x4096 [0.5] 3\nsum f32 4x5x6 axes 0+2 [] 1\nmine.star:f f16 9 [] 1"
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(clean, ",", "\t"))) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":             clean,
		"mark and CRLF":     "\ufeff" + swap("\n", "\r\n"),
		"old Mac":           swap("\n", "\r"),
		"UTF-16 with tabs":  wide,
		"semicolons":        swap(",", ";", "0+2", "0,2"),
		"title and gaps":    "My \"models\", 2027\n\n" + swap("\nsum", "\n,,,\n# a note\n\nsum"),
		"case and spaces":   swap("op,dtype", "Op, DTYPE ", "rms_norm,bf16", " RMS_norm , torch.BFloat16", "eps=", "eps = "),
		"other shapes":      swap("8x4096", "8 × 4096", "4x5x6", `"[4, 5, 6]"`, "0+2", `"(0, -1)"`),
		"capital X":         swap("8x4096", "8X4096", "4x5x6", "4 X 5×6"),
		"short rows":        swap(",,,\n", "\n"),
		"one problem twice": swap(",3\n", ",1\n") + "rms_norm,bf16,2x4x4096,,,2\n",
	} {
		if got, err := read(t, text); err != nil || got != want {
			t.Errorf("%s: got %q (%v)", name, got, err)
		}
	}
}

func TestMistakesNameTheFileAndLine(t *testing.T) {
	const start = "op,dtype,shape,axes\nsum,f32,8x8,1\n"
	for text, want := range map[string]string{
		start + "sun,f32,8x8":                               `w.csv:3: op: unknown op "sun"`,
		start + "\nsum,f32,8y8":                             "w.csv:4: shape:",
		start + "sum,,8x8":                                  "w.csv:3: dtype: missing",
		start + "sum,f32,8x8x8,0,2":                         "w.csv:3: the row has 5 cells",
		start + "sum,f32,\"8x8\n":                           "w.csv:3:",
		start + "gone.star:f,f32,8":                         "gone.star: no such file",
		"op,dtype,shape,eps\nrms_norm,f32,8x8,1e-5":         "w.csv:2: the column eps would be ignored",
		"op,dtype,shape,calls\nsum,f32,8,-1":                "w.csv:2: calls:",
		"op,dtype,shape,shape\nsum,f32,8,9":                 "w.csv:2: there are two columns named shape",
		"op,dtype,shape,strides\nsum,f32,8x8,x=16+1\n":      "w.csv:2: strides:",
		"op,dtype,shape,batch_invariant\nsum,f32,8,perhaps": "w.csv:2: batch_invariant:",
		start + "sum,f32,0..8":                              "w.csv:3: shape: the range 0..8 must start at 1",
		start + "sum,f32,1..8x..4":                          "is not a shape such as 1..16384x4096",
		start + "sum,f32,1..8x0":                            "cannot have an empty axis",
		start + "sum,f32,S=1..8xS=1..8":                     "S is given a range twice",
		start + "sum,f32,1..2x1..2x1..2x1..2":               "at most 3 ranges",
		start + "sum,f32,1..99999999999999999999":           "more than 2^40 elements",
		"op,type,shape\nsum,f32,8":                          "dtype missing",
		"op,dtype,shape\n":                                  "no problem below the header",
		"":                                                  "no header row",
	} {
		_, err := read(t, text)
		testkit.WantError(t, err, want)
	}
}

func TestRangesAndStrides(t *testing.T) {
	got, err := read(t, `op,dtype,shape,strides,Batch Invariant
sum,f32,1..8x16
sum,f32,"[1 .. 8, 16]"
sum,f32,2..8x16
sum,f32,8x16
softmax,f32,2xSxS = 1..64
sum,f32,8x16,"x = 32, 1"
sum,f32,8x16,,true
`)
	const want = `sum f32 1..8x16 [] 2
sum f32 2..8x16 [] 1
sum f32 8x16 [] 1
softmax f32 2xSxS=1..64 [] 1
sum f32 8x16 strides x=32,1 [] 1
sum f32 8x16 batch-invariant [] 1`
	if err != nil || got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}
