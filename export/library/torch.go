package library

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure/nvrtc"
)

// Torch is the Python package, with its kernels compiled.
func (l *Library) Torch(compiler *nvrtc.Library) (export.Folder, error) {
	for _, f := range l.Functions {
		if slices.Contains(keywords, f.Name) {
			return nil, export.Refuse("the name %s is reserved in Python: give %s another in the workload's name column, and tune again", f.Name, f.Label)
		}
		var known fusion.Axes
		for _, in := range f.Inputs {
			known |= in.Axes
		}
		if known != fusion.AllAxes(f.Rank) {
			return nil, export.Refuse("the inputs of %s do not span every axis, so an op could not find its shape: leave it out with --without HASH", f.describe())
		}
	}
	binaries := make([]*nvrtc.Binary, len(l.Families))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range l.Families {
		group.Go(func() (err error) {
			binaries[i], err = compiler.Compile(f.Program(), l.Device.Arch)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	const pkg = "autotune_ops/"
	p := newPrinter()
	p.render("pyproject.toml", "pyproject.toml", l)
	for _, name := range []string{"ops.py", "dispatch.py"} {
		p.render(pkg+name, name, l)
	}
	for _, name := range []string{"__init__.py", "driver.py", "op.py"} {
		p.copy(pkg+name, pkg+name)
	}
	for i, f := range l.Families {
		path := pkg + f.Name
		p.folder[path+".cubin"], p.folder[path+".ptx"] = binaries[i].Cubin, []byte(binaries[i].PTX)
	}
	return p.folder, p.err
}

// Default is a scalar's default as Python and schemas write it, or empty if it has none.
func (s *Signature) Default(scalar int) string {
	// Only the last parameters can have defaults, and a schema has no infinity.
	if slices.ContainsFunc(s.Defaults[scalar:], func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
		return ""
	}
	text := strconv.FormatFloat(s.Defaults[scalar], 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

// keywords cannot name an op or an argument, in Python or in a schema.
var keywords = strings.Fields(`False None True and as assert async await break class continue def del elif else except finally for
	from global if import in is lambda nonlocal not or pass raise return try while with yield Ellipsis NoneType self`)

// Schema is the op's, for torch.library.
func (s *Signature) Schema() string {
	var names, parameters []string
	add := func(kind, name, preset string) {
		for slices.Contains(keywords, name) || slices.Contains(names, name) {
			name += "_"
		}
		names, parameters = append(names, name), append(parameters, strings.TrimSuffix(kind+" "+name+"="+preset, "="))
	}
	for _, in := range s.Inputs {
		add("Tensor", in.Name, "")
	}
	for i, scalar := range s.Scalars {
		add("float", scalar.Name, s.Default(i))
	}
	results := "Tensor"
	if len(s.Outputs) > 1 {
		results = "(" + strings.Repeat("Tensor, ", len(s.Outputs)-1) + "Tensor)"
	}
	return fmt.Sprintf("(%s) -> %s", strings.Join(parameters, ", "), results)
}

// python translates one of a kernel's expressions. No operand of those is
// negative, so the two languages divide alike.
var python = strings.NewReplacer(" / ", " // ", " || ", " or ", " && ", " and ").Replace

func pythonBool(b bool) string {
	if b {
		return "True"
	}
	return "False"
}

func pythonSteps(f *Family) string {
	return python(syntax{"    ", "yield kernel_%d_" + f.Name + "(n)", "if %s:", "elif %s:", "else:", ""}.body(f.Steps))
}

var torchTypes = map[fusion.DType]string{
	fusion.F32: "float32", fusion.F16: "float16", fusion.BF16: "bfloat16", fusion.F64: "float64",
	fusion.F8E4M3: "float8_e4m3fn", fusion.F8E5M2: "float8_e5m2",
	fusion.I64: "int64", fusion.I32: "int32", fusion.I8: "int8", fusion.U8: "uint8", fusion.Bool: "bool",
}
