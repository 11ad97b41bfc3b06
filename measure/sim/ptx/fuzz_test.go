package ptx_test

import (
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/measure/sim/ptx"
)

// PTX is either loaded, or refused as PTX.
func FuzzLoad(f *testing.F) {
	for _, code := range []string{
		"cvt.rn.f16x2.f32 %r1, 0f3F800000, %r2", "setp.lt.s32 %p1, %r1, 4; @!%p1 bra $L; $L: ret", "mov.b32 {%rs1, %rs2}, %r1",
		".shared .align 4 .b8 s[64]; ld.shared.v2.u32 {%r1, %r2}, [s+8]", "shfl.sync.bfly.b32 %r1|%p1, %r2, 1, 31, -1",
		"mad.wide.u32 %rd1, %r1, 4, %rd2; atom.global.add.u32 %r1, [%rd1], 1; bar.sync 0", "mov.b32 {%rs1", ".reg",
	} {
		f.Add(".visible .entry k(.param .u64 out) .maxntid 32 { .reg .pred %p<3>; .reg .b16 %rs<3>; .reg .b32 %r<3>; .reg .b64 %rd<4>; " + code + "; }")
	}
	f.Add(".visible .entry k(.param .u74 out) { ret; }")
	f.Fuzz(func(t *testing.T, text string) {
		kernels, err := ptx.Parse(text)
		for _, k := range kernels {
			_, err = k.Bind(make([]uint64, len(k.Parameters)), 0)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "PTX: ") {
			t.Error(err)
		}
	})
}
