// Package npyfile moves tensors to and from NumPy's .npy files.
//
// Of this module it imports only fusion.
package npyfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/autotune-dev/autotune/fusion"
)

// codes has NumPy's name for each of our types that it has.
var codes = map[fusion.DType]string{
	fusion.F16: "f2", fusion.F32: "f4", fusion.F64: "f8",
	fusion.I64: "i8", fusion.I32: "i4", fusion.I8: "i1", fusion.U8: "u1", fusion.Bool: "b1",
}

// element is how to read one of NumPy's numbers.
type element struct {
	size  int
	as    fusion.DType
	widen func(bits uint64) uint64
}

func elementOf(code string) (element, bool) {
	same := func(bits uint64) uint64 { return bits }
	for t, known := range codes {
		if code == known {
			return element{t.Size(), t, same}, true
		}
	}
	e, ok := map[string]element{
		"i2": {2, fusion.I64, func(bits uint64) uint64 { return uint64(int16(bits)) }},
		"u2": {2, fusion.I64, same},
		"u4": {4, fusion.I64, same},
		"u8": {8, fusion.I64, func(bits uint64) uint64 { return min(bits, 1<<63-1) }},
	}[code]
	return e, ok
}

func readHeader(r *bufio.Reader) (header npy.Header, err error) {
	// After version 1 the header's length has four bytes, and npyio allocates whatever they say.
	if start, _ := r.Peek(12); len(start) == 12 && start[6] > 1 && start[10]|start[11] != 0 {
		return header, npy.ErrInvalidNumPyFormat
	}
	defer func() {
		if recover() != nil { // npyio does not check its indices into the header
			err = npy.ErrInvalidNumPyFormat
		}
	}()
	reader, err := npy.NewReader(r)
	if err != nil {
		return header, err
	}
	reader.Header.Descr.Type = strings.Trim(reader.Header.Descr.Type, "'")
	return reader.Header, nil
}

// Read reads a tensor of the given shape, give or take unit axes, and casts it to t.
func Read(path string, t fusion.DType, shape fusion.Shape) (fusion.Data, error) {
	file, err := os.Open(path)
	if err != nil {
		return fusion.Data{}, err
	}
	defer file.Close()
	data, err := decode(file, t, shape)
	if err != nil {
		return data, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func squeezed(shape fusion.Shape) fusion.Shape {
	return slices.DeleteFunc(slices.Clone(shape), func(extent int64) bool { return extent == 1 })
}

func decode(file io.Reader, t fusion.DType, want fusion.Shape) (fusion.Data, error) {
	r := bufio.NewReader(file)
	header, err := readHeader(r)
	if err != nil {
		return fusion.Data{}, errors.New("it is not a .npy file")
	}
	var got fusion.Shape
	for _, extent := range header.Descr.Shape {
		got = append(got, int64(extent))
	}
	shape := squeezed(want)
	if !slices.Equal(squeezed(got), shape) {
		return fusion.Data{}, fmt.Errorf("its shape is %s, and the input's is %s", tuple(got), tuple(want))
	}
	e, ok := elementOf(strings.TrimLeft(header.Descr.Type, "<>|="))
	if !ok {
		return fusion.Data{}, fmt.Errorf("its type %s is not a float, an integer or bool; save bf16 as float32", header.Descr.Type)
	}
	count := shape.Count(shape.Axes())
	raw, err := io.ReadAll(io.LimitReader(r, count*int64(e.size)))
	if err != nil {
		return fusion.Data{}, err
	}
	if int64(len(raw)) < count*int64(e.size) {
		return fusion.Data{}, errors.New("it is truncated")
	}
	data := fusion.NewData(t, count)
	for i := range int(count) {
		bytes := raw[i*e.size:][:e.size]
		if header.Descr.Type[0] == '>' {
			slices.Reverse(bytes)
		}
		at := int64(i)
		if header.Descr.Fortran {
			at = rowMajor(at, shape)
		}
		data.Set(int(at), t.Convert(e.as, e.widen(fusion.ReadBits(bytes, e.size))))
	}
	return data, nil
}

// rowMajor is the place of the i-th element in column-major order.
func rowMajor(i int64, shape fusion.Shape) (at int64) {
	for _, extent := range shape {
		at, i = at*extent+i%extent, i/extent
	}
	return at
}

func tuple(shape fusion.Shape) string {
	text := strings.ReplaceAll(shape.String(), "x", ", ")
	if len(shape) == 1 {
		text += ","
	}
	return "(" + text + ")"
}

// Write writes a tensor, as float32 if NumPy lacks its type. npyio's writer
// takes a shape only from nested slices, which cannot show an empty one.
func Write(w io.Writer, data fusion.Data, shape fusion.Shape) error {
	if codes[data.Type] == "" {
		data = data.Cast(fusion.F32)
	}
	const alignment, prefix = 64, len(npy.Magic) + 4
	header := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': %s, }", codes[data.Type], tuple(shape))
	header += strings.Repeat(" ", alignment-1-(prefix+len(header))%alignment) + "\n"
	start := binary.LittleEndian.AppendUint16(append(npy.Magic[:], 1, 0), uint16(len(header)))
	if _, err := w.Write(append(start, header...)); err != nil {
		return err
	}
	_, err := w.Write(data.Bytes)
	return err
}
