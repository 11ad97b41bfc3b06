package fusion

import "encoding/binary"

// Data is the memory of a tensor: its elements in row-major order, little-endian.
type Data struct {
	Type  DType
	Bytes []byte
}

// NewData makes count zero elements.
func NewData(t DType, count int64) Data {
	return Data{t, make([]byte, count*int64(t.Size()))}
}

// DataOf casts values to t.
func DataOf(t DType, values ...float64) Data {
	d := NewData(t, int64(len(values)))
	for i, v := range values {
		d.Set(i, t.FromFloat(v))
	}
	return d
}

// Len is the number of elements.
func (d Data) Len() int { return len(d.Bytes) / d.Type.Size() }

// At is the bit pattern of element i.
func (d Data) At(i int) uint64 {
	size := d.Type.Size()
	return ReadBits(d.Bytes[i*size:], size)
}

// Set stores a bit pattern in element i.
func (d Data) Set(i int, bits uint64) {
	size := d.Type.Size()
	WriteBits(d.Bytes[i*size:], size, bits)
}

// Floats is the value of every element.
func (d Data) Floats() []float64 {
	values := make([]float64, d.Len())
	for i := range values {
		values[i] = d.Type.Float(d.At(i))
	}
	return values
}

// Cast converts every element to t.
func (d Data) Cast(t DType) Data {
	if t == d.Type {
		return d
	}
	cast := NewData(t, int64(d.Len()))
	for i := range d.Len() {
		cast.Set(i, t.Convert(d.Type, d.At(i)))
	}
	return cast
}

// ReadBits reads an element of 1, 2, 4 or 8 bytes.
func ReadBits(b []byte, size int) uint64 {
	switch size {
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	case 8:
		return binary.LittleEndian.Uint64(b)
	}
	return uint64(b[0])
}

// WriteBits writes an element of 1, 2, 4 or 8 bytes.
func WriteBits(b []byte, size int, bits uint64) {
	switch size {
	case 4:
		binary.LittleEndian.PutUint32(b, uint32(bits))
	case 2:
		binary.LittleEndian.PutUint16(b, uint16(bits))
	case 8:
		binary.LittleEndian.PutUint64(b, bits)
	default:
		b[0] = byte(bits)
	}
}
