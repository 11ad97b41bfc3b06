package library_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/export/library"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/scheduler"
)

// everyKindOfLaunch has winners that are cooperative, in large clusters, staged, in two stages, and strided.
func everyKindOfLaunch(t *testing.T, device scheduler.Device) *tuned.Database {
	d := tuned.New(t, device)
	d.Tune("rms_norm bf16 8x256", "rms", nil)
	d.Tune("rms_norm bf16 1x512", "", nil)
	for line, config := range map[string]string{
		"rms_norm bf16 2x3x32768": `"threads_reduction":512,"unroll_reduction":8,"stage_in_shared_memory":true`,
		"rms_norm bf16 2x1024":    `"threads_reduction":32,"blocks_reduction":4,"persistent_kernel":true`,
		"rms_norm bf16 2x4096":    `"threads_reduction":32,"blocks_reduction":16,"persistent_kernel":true,"cluster_reduction":true`,
	} {
		d.Add(line, "", tuned.Timed(testkit.Config(t, `{"vector_width":8,`+config+"}"), 10))
	}
	d.Tune("rms_norm_bwd bf16 40x256", "", func(c scheduler.Config) bool { return c.Combined })
	d.Tune("layer_norm f64 4x40 1 eps=0.25", "", nil)
	d.Tune("sum f32 2000x16 0", "", func(c scheduler.Config) bool { return c.ReduceBlocks > 1 && !c.Cluster })
	d.Tune("max f32 4x64", "", nil)
	d.Tune("softmax f32 2x3x64 2 x=400,80,1", "sliced", nil)
	return d
}

// buildCaller builds testdata/call.c in a CMake project that has the library as a folder.
func buildCaller(t *testing.T, l *library.Library) (dir string) {
	cmake, _ := testkit.Tool(t, "cmake"), testkit.Tool(t, "nvcc")
	dir = filepath.Join(t.TempDir(), "a project")
	testkit.Must(t, os.CopyFS(dir, os.DirFS("testdata")))
	folder, err := l.CUDA()
	testkit.Must(t, err)
	testkit.Must(t, folder.Write(filepath.Join(dir, "tuned")))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "CMakeLists.txt"), []byte(`cmake_minimum_required(VERSION 3.20)
		project(user C)
		add_subdirectory(tuned)
		add_executable(call call.c)
		target_link_libraries(call PRIVATE autotune)`), 0o600))
	run(t, nil, cmake, "-S", dir, "-B", filepath.Join(dir, "build"), "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror", "-DCMAKE_SKIP_RPATH=ON")
	log := run(t, []string{"MAKEFLAGS="}, cmake, "--build", filepath.Join(dir, "build"), "--parallel", "2")
	if strings.Contains(log, "warning #") {
		t.Errorf("nvcc warns:\n%s", log)
	}
	return filepath.Join(dir, "build")
}

type cCall struct {
	function, problem string
	offset            int
	// kernel is in the notes on the kernel that must run.
	kernel string
}

// make calls the function on the oracle's inputs, and returns its result and what the oracle makes of its outputs.
func (c cCall) make(t *testing.T, dir string, env []string) (result string, verdict error) {
	program := tuned.Program(t, c.problem)
	p := program.Problem
	s, err := scheduler.New(p, standin.Card)
	testkit.Must(t, err)
	inputs := oracle.HostInputs(p, s.Reduced, 0)
	tensors := p.InMemory(inputs)
	for _, out := range p.Outputs {
		tensors = append(tensors, fusion.Data{Type: out.Type, Bytes: bytes.Repeat([]byte{0xff}, int(p.Bytes(out.Node)))})
	}
	_, strides, _ := strings.Cut(program.Label.Strides, "=")
	args, files := []string{c.function, fmt.Sprint(c.offset), program.Shape.String(), strings.ReplaceAll(strides, ",", "x")}, t.TempDir()
	for i, tensor := range tensors {
		args = append(args, filepath.Join(files, fmt.Sprint(i)))
		testkit.Must(t, os.WriteFile(args[len(args)-1], tensor.Bytes, 0o600))
	}
	result = run(t, env, filepath.Join(dir, "call"), args...)
	for i := range tensors {
		tensors[i].Bytes, err = os.ReadFile(args[4+i])
		testkit.Must(t, err)
	}
	return result, oracle.NewReference(p, inputs).Check(tensors[len(inputs):])
}

func TestTheCLibraryOnTheStandInDriver(t *testing.T) {
	t.Parallel()
	driver, l := startDriver(t), build(t, everyKindOfLaunch(t, standin.Card), library.Options{})
	dir := buildCaller(t, l)
	for _, c := range []cCall{
		{"rms", "rms_norm bf16 8x256", 0, "Won at 8x256"},
		{"rms", "rms_norm bf16 1x512", 0, "Won at 1x512"},
		{"rms", "rms_norm bf16 6x32768", 0, "Won at 2x3x32768"},
		{"rms", "rms_norm bf16 2x1024", 0, "Won at 2x1024"},
		{"rms", "rms_norm bf16 2x4096", 0, "Won at 2x4096"},
		{"rms", "rms_norm bf16 37x256", 0, "Won at 8x256"},
		{"rms", "rms_norm bf16 8x256", 2, "General"},
		{"rms", "rms_norm bf16 3x512", 0, "General"},
		{"rms", "rms_norm bf16 5x1001", 0, "General"},
		{"rms", "rms_norm bf16 1x1", 0, "General"},
		{"rms", "rms_norm bf16 0x256", 0, ""},
		{"rms_norm_bf16_kkr", "rms_norm bf16 2x4x256", 0, "Won at 8x256"},
		{"rms_norm_bwd_bf16_kr", "rms_norm_bwd bf16 40x256", 0, "Won at"},
		{"rms_norm_bwd_bf16_kr", "rms_norm_bwd bf16 40x256", 2, "General"},
		{"rms_norm_bwd_bf16_kr", "rms_norm_bwd bf16 7x72", 0, "General"},
		{"rms_norm_bwd_bf16_kr", "rms_norm_bwd bf16 0x72", 0, "empty"},
		{"layer_norm_f64_kr", "layer_norm f64 4x40 1 eps=0.25", 0, "Won at"},
		{"layer_norm_f64_kr", "layer_norm f64 3x7 1 eps=0.25", 8, "General"},
		{"sum_f32_rk", "sum f32 2000x16 0", 0, "Won at"},
		{"sum_f32_rk", "sum f32 5000x3 0", 4, "General"},
		{"sum_f32_rk", "sum f32 0x16 0", 0, "empty"},
		{"sliced", "softmax f32 2x3x64 2 x=400,80,1", 0, "Won at"},
		{"sliced", "softmax f32 2x3x64 2 x=64,128,1", 0, "Won at"},
		{"sliced", "softmax f32 2x3x64 2 x=401,67,1", 0, "General"},
		{"sliced", "softmax f32 3x2x24 2 x=64,32,1", 0, "General"},
	} {
		result, verdict := c.make(t, dir, driver.env)
		if ran := driver.ran(l); result != "0" || verdict != nil || !strings.Contains(ran, c.kernel) || (ran == "") != (c.kernel == "") {
			t.Errorf("%+v gave %s by the kernel %q: %v", c, result, ran, verdict)
		}
	}

	const invalidValue = "1"
	for name, result := range map[string]string{
		"a short workspace": first(cCall{"sum_f32_rk", "sum f32 2000x16 0", 0, ""}.make(t, dir, append(driver.env, "SHORT_WORKSPACE=1"))),
		"half an element":   first(cCall{"max_f32_kr", "max f32 4x64", 2, ""}.make(t, dir, driver.env)),
		"null pointers":     run(t, driver.env, filepath.Join(dir, "call"), "max_f32_kr", "0", "4x64", ""),
		"a negative extent": run(t, driver.env, filepath.Join(dir, "call"), "max_f32_kr", "0", "-4x64", ""),
		"too many elements": run(t, driver.env, filepath.Join(dir, "call"), "max_f32_kr", "0", "4294967296x4294967296", ""),
		"no greatest":       first(cCall{"max_f32_kr", "sum f32 4x0", 0, ""}.make(t, dir, driver.env)),
	} {
		if result != invalidValue {
			t.Errorf("%s gave %s", name, result)
		}
	}
	if ran := driver.ran(l); ran != "" {
		t.Errorf("a refused call launched %q", ran)
	}

	// With no more than these, a call cannot allocate or wait.
	allowed := regexp.MustCompile(`^(cu(CtxGetDevice|DeviceGetAttribute|Library\w+|Kernel\w+|MemsetD8Async|LaunchKernelEx)|pthread_mutex_\w+|autotune__\w+|_\w+|memset)$`)
	symbols := strings.Fields(run(t, nil, "nm", "--undefined-only", "--format=just-symbols", filepath.Join(dir, "tuned", "libautotune.a")))
	if others := slices.DeleteFunc(slices.Clone(symbols), allowed.MatchString); len(others) > 0 || len(symbols) == 0 {
		t.Errorf("the library calls %q", others)
	}
}

func first(result string, _ error) string { return result }

func BenchmarkDispatch(b *testing.B) {
	const widths, batches = 32, 8
	d := tuned.New(b, scheduler.H100)
	for i := range widths * batches {
		line := fmt.Sprintf("rms_norm bf16 %dx%d", 16<<(i%batches), 256*(1+i/batches))
		d.Add(line, "rms", tuned.Timed(d.Ranked(line)[i%batches], 10))
	}
	folder, err := build(b, d, library.Options{}).CUDA()
	testkit.Must(b, err)
	dir := b.TempDir()
	folder["rms.image.h"] = []byte("static const char image[1];")
	testkit.Must(b, folder.Write(dir))
	program := filepath.Join(dir, "dispatch")
	run(b, nil, testkit.Tool(b, "nvcc"), "-O2", "--cudart=none", "-I"+dir, "-o", program, "testdata/dispatch.c", dir+"/autotune.c", dir+"/runtime.c", dir+"/kernels/rms.c")
	var one, scattered, unaligned float64
	for b.Loop() {
		_, err := fmt.Sscan(run(b, nil, program, fmt.Sprint(widths), fmt.Sprint(batches)), &one, &scattered, &unaligned)
		testkit.Must(b, err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(one, "ns/call")
	b.ReportMetric(scattered, "ns/scattered-call")
	b.ReportMetric(unaligned, "ns/unaligned-call")
}
