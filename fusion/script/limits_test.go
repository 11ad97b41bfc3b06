package script_test

import (
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/testkit"
)

// loadBody runs some lines as a fusion's body, from its second line.
func loadBody(body string) (*script.Program, error) {
	text := "def f(axes):\n  " + strings.ReplaceAll(body, "\n", "\n  ") + "\n  output('y', input('x'))\n"
	return script.Spec{Op: "f.star:f", DType: "f32", Shape: "4x8", Sources: script.Sources{"f.star": text}}.Load()
}

const (
	tooLarge = "a value would have more than 65536"
	// twice holds itself twice, sixty deep, and so is small until something walks through it.
	twice = "t = ()\nfor _ in range(60):\n  t = (t, t)\n"
	long  = "s = 'a' * 10000\n"
)

// greedy has programs that would take gigabytes or hours.
var greedy = map[string]string{
	"[0] * 500000000":                                     tooLarge,
	"500000000 * 'ab'":                                    tooLarge,
	"b'a' * 500000000":                                    tooLarge,
	"x = [[0]]\n(x[0]) *= 500000000":                      tooLarge,
	"x = {1: 500000000}\nx[1] *= (0,)":                    tooLarge,
	"x = []\nx += range(1 << 40)":                         tooLarge,
	"x = 'a'\nfor _ in range(60): x += x":                 tooLarge,
	"x = [0]\nfor _ in range(60): x = x+x":                tooLarge,
	"x = 3\nfor _ in range(60): x *= x":                   tooLarge,
	"x = [0]\nfor _ in range(60): x.extend(x)":            tooLarge,
	"list(range(1 << 40))":                                tooLarge,
	"all(range(1, 1 << 60))":                              tooLarge,
	"(lambda *a: 0)(*range(1 << 40))":                     tooLarge,
	"[list][0](range(1 << 40))":                           tooLarge,
	twice + "str(t)":                                      tooLarge,
	twice + "'%s' % (t,)":                                 tooLarge,
	twice + "{t: 0}":                                      tooLarge,
	twice + "{}[t]":                                       tooLarge,
	twice + "t in {}":                                     tooLarge,
	twice + "fail(t)":                                     tooLarge,
	twice + "x = []\nx.append(t)\nstr(x)":                 tooLarge,
	"x = []\nx.append(x)\nx == x":                         tooLarge,
	long + "s.replace('a', s)":                            tooLarge,
	long + "s.join([''] * 10000)":                         tooLarge,
	long + "('{0}' * 10000).format(s)":                    tooLarge,
	long + "'%(a)s' * 10000 % {'a': s}":                   tooLarge,
	long + "fail(sep = s, *range(10000))":                 tooLarge,
	long + "max([s], key = ('{0}' * 10000).format)":       tooLarge,
	long + "sorted([s], ('{0}' * 10000).format)":          tooLarge,
	long + "[s[::-1] for _ in range(60000)]":              "works through more than",
	long + "[s.upper() for _ in range(60000)]":            "works through more than",
	"x = int('9' * 9999)\n[-x for _ in range(60000)]":     "works through more than",
	"for _ in range(1 << 60): pass":                       "within 1000000 steps",
	"[{} for _ in range(1 << 60)]":                        "within 1000000 steps",
	"f(axes)":                                             "called recursively",
	"x = input('z')\nfor _ in range(9999): x = exp(x)":    "more than 2000 operations",
	"[input('x%d' % i) for i in range(99)]":               "more than 64 are declared",
	"x = " + strings.Repeat("(", 100_000):                 "excessive nesting",
	"x = " + strings.Repeat("1+", 9999) + "1":             "nested more than 500 deep",
	"if 1: pass" + strings.Repeat("\nelif 1: pass", 9999): "nested more than 500 deep",
	"[0" + strings.Repeat(" for a in axes", 9999) + "]":   "nested more than 500 deep",
	"#" + strings.Repeat("a", 1<<20):                      "larger than the limit of 1 MiB",
}

func TestAFusionCannotTakeTheHost(t *testing.T) {
	for body, want := range greedy {
		if _, err := loadBody(body); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "f.star") {
			t.Errorf("%.80q: got %v, want %q", body, err, want)
		}
	}
}

func TestTheMeterChangesNoResult(t *testing.T) {
	_, err := loadBody(`def check(got, want):
  if got != want:
    fail(got, "is not", want)
counts, order = {"a": 1, "b": 2}, ["a", "b"]
counts[order.pop()] *= 3 + 2
check((counts, order), ({"a": 1, "b": 10}, ["a"]))
same = order
order += ["c"] * 2
check(same, ["a", "c", "c"])
grid = [[1, 2], [3, 4]]
grid[1][-1] -= grid[0][0] << 1
check(grid[1:], [[3, 2]])
check("%s-%d" % ("a", ~-3), "{}-{n}".format("a", n = 2))
check(sorted(["bb", "a"], key = len), [s for s in "a bb".split(" ") if s not in counts or s == "a"])
check(dict(key = len), {"key": len})
check((lambda a, b = 1 + 1, *c, **d: (a, b, c, d))(*(1, 2, 3), **{"e": 4}), (1, 2, (3,), {"e": 4}))
names = []
for i in range(2000):
  names.append("input_%d" % i)
check(len(", ".join(names[:64])), 10 * 7 + 54 * 8 + 63 * 2)`)
	testkit.Must(t, err)
}

// Names reach C, CUDA, Python and the names of files.
func TestANameIsNeverCodeOrAPath(t *testing.T) {
	for _, name := range []string{"../x", "/etc/x", "a b", "x; exit(1)", `x*/`, `x\n`, `x\x00`, "é", "1x", "", strings.Repeat("x", 65)} {
		for _, use := range []string{`input("%")`, `output("%", input("z"))`} {
			_, err := loadBody(strings.Replace(use, "%", name, 1))
			testkit.WantError(t, err, "ASCII letters, digits and underscores")
		}
	}
	_, err := script.Spec{Op: "f.star:f", DType: "f32", Shape: "8", Sources: script.Sources{"f.star": "def f(axes, é = 1.0):\n  output('y', input('x') * é)"}}.Load()
	testkit.WantError(t, err, "ASCII letters, digits and underscores")
}

func FuzzFusion(f *testing.F) {
	for body := range greedy {
		if len(body) < 200 && !strings.Contains(body, "1 << 60") {
			f.Add(body)
		}
	}
	f.Add("x = input('a', along = other(axes), dtype = 'i8', values = (0, 9))\noutput('b', where(gt(x, 1) & ~eq(iota(0), 2), x / 2, -x), 'f16')")
	f.Add("x = input('a')\noutput('b', clamp(x - var(x, axes, 0), min = 0) * argmax(cast(x, 'bf16'), (0, 1)) + mean(x, -1) / extent(1))")
	f.Add("while True:\n  x = lambda y = 1: y[0].z")
	f.Fuzz(func(t *testing.T, body string) {
		if program, err := loadBody(body); err == nil {
			if _, err := fusion.ParseGraph(program.Problem.String()); err != nil {
				t.Errorf("the database could not read it back: %v", err)
			}
		}
	})
}
