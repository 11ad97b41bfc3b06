package npyfile

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
)

func file(code, fortran, shape, data string) *strings.Reader {
	header := "{'descr': '" + code + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n"
	return strings.NewReader("\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + data)
}

func TestLayoutsAndTypes(t *testing.T) {
	for name, r := range map[string]*strings.Reader{
		"plain":      file("|i1", "False", "(2, 3)", "\x01\x02\x03\x04\x05\xfa"),
		"unit axes":  file("|i1", "False", "(1, 2, 3, 1)", "\x01\x02\x03\x04\x05\xfa"),
		"transposed": file("|i1", "True", "(2, 3)", "\x01\x04\x02\x05\x03\xfa"),
		"big-endian": file(">i2", "False", "(2, 3)", "\x00\x01\x00\x02\x00\x03\x00\x04\x00\x05\xff\xfa"),
		"half":       file("<f2", "False", "(2, 3)", "\x00\x3c\x00\x40\x00\x42\x00\x44\x00\x45\x00\xc6"),
	} {
		if got, err := decode(r, fusion.BF16, fusion.Shape{2, 3}); err != nil || !slices.Equal(got.Floats(), []float64{1, 2, 3, 4, 5, -6}) {
			t.Errorf("%s: got %v (%v)", name, got.Floats(), err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for want, r := range map[string]*strings.Reader{
		"its shape is (3, 2), and the input's is (2, 3)": file("|i1", "False", "(3, 2)", "123456"),
		"truncated":     file("|i1", "False", "(2, 3)", "12345"),
		"its type <c8":  file("<c8", "False", "(2, 3)", ""),
		"not a .npy":    strings.NewReader("\x93NUMPY\x01\x00\x02\x00{}"),
		"not a .npy fi": strings.NewReader("1,2,3"),
	} {
		_, err := decode(r, fusion.F32, fusion.Shape{2, 3})
		testkit.WantError(t, err, want)
	}
}

func TestAnotherReaderUnderstandsWhatIsWritten(t *testing.T) {
	for _, shape := range []fusion.Shape{{}, {2}, {1, 2, 1}, {3, 0, 5}} {
		var b bytes.Buffer
		want := []float64{1.5, -2}[:shape.Count(shape.Axes())]
		testkit.Must(t, Write(&b, fusion.DataOf(fusion.BF16, want...), shape))
		r, err := npy.NewReader(&b)
		testkit.Must(t, err)
		got := fusion.Data{Type: fusion.F32, Bytes: b.Bytes()}.Floats()
		sameShape := slices.EqualFunc(r.Header.Descr.Shape, shape, func(a int, b int64) bool { return int64(a) == b })
		if r.Header.Descr.Type != "'<f4'" || !sameShape || !slices.Equal(got, want) {
			t.Errorf("%v: got %v and %v", shape, r.Header, got)
		}
	}
}
