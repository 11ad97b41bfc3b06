package npyfile

import (
	"bytes"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
)

// Whatever is read has the size that was asked for, and is the same once written and read again.
func FuzzDecode(f *testing.F) {
	shape := fusion.Shape{2, 3}
	written := func(data fusion.Data) []byte {
		var b bytes.Buffer
		_ = Write(&b, data, shape) // into memory
		return b.Bytes()
	}
	for _, t := range []fusion.DType{fusion.F16, fusion.F64, fusion.I8, fusion.Bool} {
		file := written(fusion.DataOf(t, 1, 0, 1, 1, 0, 1))
		f.Add(file)
		f.Add(bytes.Replace(bytes.Replace(file, []byte("False"), []byte("True "), 1), []byte("<"), []byte(">"), 1))
	}
	f.Add([]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff{"))
	f.Fuzz(func(t *testing.T, file []byte) {
		data, err := decode(bytes.NewReader(file), fusion.I32, shape)
		if err != nil {
			return
		}
		again, err := decode(bytes.NewReader(written(data)), fusion.I32, shape)
		if err != nil || len(data.Bytes) != 6*4 || !bytes.Equal(again.Bytes, data.Bytes) {
			t.Errorf("got %v, and then %v (%v)", data, again, err)
		}
	})
}
