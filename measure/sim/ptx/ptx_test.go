package ptx_test

import (
	"encoding/binary"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/measure/sim/ptx"
	"github.com/autotune-dev/autotune/scheduler"
)

// run runs instructions in one thread, and returns what they leave in %r1.
func run(code string) (uint32, error) {
	kernels, err := ptx.Parse(`.visible .entry k(.param .u64 out) {
		.reg .pred %p<3>; .reg .b16 %rs<3>; .reg .b32 %r<3>; .reg .b64 %rd<4>;
		ld.param.u64 %rd3, [out]; ` + code + `; st.global.u32 [%rd3], %r1; ret; }`)
	if err != nil {
		return 0, err
	}
	program, err := kernels["k"].Bind([]uint64{sim.GlobalAddress(0)}, 0)
	if err != nil {
		return 0, err
	}
	out := sim.NewBuffer("out", sim.Unchecked, make([]byte, 4), 4)
	one := [3]int{1, 1, 1}
	err = (&sim.Machine{Device: scheduler.H100, Program: program, Grid: one, Block: one, Buffers: []*sim.Buffer{out}}).Run(0)
	return binary.LittleEndian.Uint32(out.Data), err
}

func TestInstructionsMeanWhatTheISASays(t *testing.T) {
	const nan, one, two = "0f7FC00000", "0f3F800000", "0f40000000"
	for code, want := range map[string]uint32{
		"cvt.rn.bf16x2.f32 %r1, " + one + ", " + two:     0x3f80_4000,
		"cvt.rn.f16x2.f32 %r1, " + one + ", " + two:      0x3c00_4000,
		"cvt.rni.s32.f32 %r1, 0f40200000":                2,
		"cvt.rzi.s32.f32 %r1, 0fC0300000":                0xfffffffe,
		"cvt.rni.s32.f32 %r1, 0f7F800000":                0x7fffffff,
		"cvt.rni.s32.f32 %r1, " + nan:                    0,
		"cvt.rni.s32.f64 %r1, 0d7FF8000000000000":        0x80000000,
		"cvt.rz.f32.f64 %r1, 0d3FFFFFFFFFFFFFFF":         0x3fffffff,
		"cvt.sat.f32.f32 %r1, " + nan:                    0,
		"cvt.s32.s8 %r1, 0x80":                           0xffffff80,
		"max.f32 %r1, " + nan + ", " + one:               0x3f800000,
		"copysign.f32 %r1, 0f80000000, " + two:           0xc0000000,
		"ex2.approx.ftz.f32 %r1, 0fC3020000":             0,
		"ex2.approx.f32 %r1, 0fC3020000":                 0x80000,
		"fma.rm.f32 %r1, 0f00800000, 0f80800000, " + one: 0x3f7fffff,
		"shr.s32 %r1, -8, 40":                            0xffffffff,
		"shr.u32 %r1, -8, 1":                             0x7ffffffc,
		"shl.b32 %r1, 1, 32":                             0,
		"mul.hi.s32 %r1, -2, 0x40000000":                 0xffffffff,
		"mad.lo.s32 %r1, 0x10000, 0x10000, 5":            5,
		"rem.s32 %r1, -7, 2":                             0xffffffff,
		"min.u32 %r1, -1, 2":                             2,
		"prmt.b32 %r1, 0x03020100, 0x87060504, 0xf740":   0xff870400,
		"bfi.b32 %r1, 0x1ab, 0xffffffff, 8, 8":           0xffffabff,
		"bfe.s32 %r1, 0xf00, 8, 4":                       0xffffffff,

		"max.NaN.f32 %r2, " + nan + ", " + one + "; setp.nan.f32 %p1, %r2, %r2; selp.b32 %r1, 7, 9, %p1": 7,
		"setp.ne.f32 %p1, " + nan + ", " + one + "; selp.b32 %r1, 7, 9, %p1":                             9,
		"setp.geu.f32 %p1, " + nan + ", " + one + "; selp.b32 %r1, 7, 9, %p1":                            7,
		"mul.wide.s32 %rd1, -1, 2; mov.b64 {%r2, %r1}, %rd1":                                             0xffffffff,
		"mov.b16 %rs1, 1; mov.b16 %rs2, 2; mov.b32 %r1, {%rs1, %rs2}":                                    0x20001,
		"st.global.u8 [%rd3+1], 0x80; ld.global.s8 %r1, [%rd3+1]":                                        0xffffff80,
		"mov.u32 %r1, 0; $L: add.s32 %r1, %r1, 3; setp.ge.s32 %p1, %r1, 10; @!%p1 bra $L":                12,
	} {
		if got, err := run(code); got != want || err != nil {
			t.Errorf("%s gives %#x (%v), want %#x", code, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for code, want := range map[string]string{
		"mul.f32 %r1, %r2, %r2":                "free to fuse",
		"add.f64 %rd1, %rd2, %rd2":             "free to fuse",
		"sub.ftz.f32 %r1, %r2, %r2":            "free to fuse",
		"atom.global.add.f32 %r1, [%rd3], %r2": "floating-point atomic",
		"sad.u32 %r1, 1, 2, 3":                 "unknown instruction",
		"add.sat.s32 %r1, 1, 2":                "unknown instruction",
		"ld.local.u32 %r1, [%rd3]":             "unknown instruction",
		"membar.cta":                           "unknown instruction",
		"mov.u32 %r1, %clock":                  "unknown operand",
	} {
		_, err := run(code)
		testkit.WantError(t, err, want)
	}
}
