package cuda

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
)

// precedence is C++'s, loosest first.
type precedence int

const (
	conditional precedence = iota
	logicalOr
	logicalAnd
	bitwise // one level for all, which always gets parentheses within another
	relational
	additive
	multiplicative
	unary
)

type operator struct {
	text  string
	level precedence
}

var operators = map[kir.Op]operator{
	kir.Add: {" + ", additive}, kir.Sub: {" - ", additive},
	kir.Mul: {" * ", multiplicative}, kir.Div: {" / ", multiplicative}, kir.Rem: {" % ", multiplicative},
	kir.Eq: {" == ", relational}, kir.Ne: {" != ", relational}, kir.Lt: {" < ", relational}, kir.Le: {" <= ", relational},
	kir.And: {" & ", bitwise}, kir.Or: {" | ", bitwise}, kir.Op(fusion.Xor): {" ^ ", bitwise}, kir.ShiftRight: {" >> ", bitwise},
}

var logicalOperators = map[kir.Op]operator{kir.And: {" && ", logicalAnd}, kir.Or: {" || ", logicalOr}}

// functions names the function for an operation on f32, on f64 and on integers.
var functions = map[kir.Op][3]string{
	kir.Op(fusion.Abs):     {"fabsf", "fabs", "abs_i64"},
	kir.Op(fusion.Exp):     {"expf", "exp"},
	kir.Op(fusion.Log):     {"logf", "log"},
	kir.Op(fusion.Sqrt):    {"sqrtf", "sqrt"},
	kir.Op(fusion.Rsqrt):   {"rsqrtf", "rsqrt"},
	kir.Op(fusion.Tanh):    {"tanhf", "tanh"},
	kir.Op(fusion.Erf):     {"erff", "erf"},
	kir.Op(fusion.Round):   {"rintf", "rint"},
	kir.Op(fusion.Maximum): {"maximum", "maximum_f64", "maximum_i64"},
	kir.Op(fusion.Minimum): {"minimum", "minimum_f64", "minimum_i64"},
	kir.FMA:                {"fmaf", "fma"},
	kir.FastExp:            {"fast_exp"},
	kir.FlushingExp:        {"flushing_exp"},
	kir.FastDiv:            {"fast_div"},
	kir.Funnel:             {2: "__funnelshift_r"},
	kir.Shuffle:            {"shuffle_xor", "shuffle_xor", "shuffle_xor"},
}

var narrowFunctions = map[kir.Op]string{kir.Op(fusion.Maximum): "max", kir.Op(fusion.Minimum): "min"}

// use notes that the kernel needs a name, in case it is a helper's.
func (p *printer) use(name string) string {
	p.helpers |= helperNamed(name)
	return name
}

func (p *printer) typeName(t fusion.DType) string {
	switch t {
	case fusion.F32:
		return "float"
	case fusion.F64:
		return "double"
	case fusion.I32:
		return "int"
	}
	return p.use(t.String())
}

func (p *printer) expr(e *kir.Expr) string { return p.within(e, conditional) }

// within prints an operand that must bind at least as tightly as level.
func (p *printer) within(e *kir.Expr, level precedence) string {
	text, own := p.format(e)
	if own < level {
		return "(" + text + ")"
	}
	return text
}

func (p *printer) list(exprs []*kir.Expr, separator string) string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = p.expr(e)
	}
	return strings.Join(texts, separator)
}

func (p *printer) call(function string, args ...*kir.Expr) string {
	return p.use(function) + "(" + p.list(args, ", ") + ")"
}

func (p *printer) subscripts(indices []*kir.Expr) string {
	if len(indices) == 0 {
		return ""
	}
	return "[" + p.list(indices, "][") + "]"
}

func (p *printer) format(e *kir.Expr) (string, precedence) {
	switch e.Op {
	case kir.Const:
		return p.literal(e), unary
	case kir.Var:
		return e.Name, unary
	case kir.Position:
		// Unsigned as CUDA has it, an index could wrap, and constant offsets
		// could not be folded into addresses.
		return "(int)" + e.Binding.String(), unary
	case kir.Read:
		return e.Buffer.Name + p.subscripts(e.Args), unary
	case kir.Cast:
		return p.cast(e.Args[0], e.Type)
	case kir.Unpack:
		return p.unpack(e), unary
	case kir.Remote:
		return p.use("load_remote") + "(&" + p.list(e.Args, ", ") + ")", unary
	case kir.Pack:
		return p.pack(e.Args), unary
	case kir.Not:
		return "!" + p.within(e.Args[0], unary), unary
	case kir.Op(fusion.Neg):
		return "-(" + p.expr(e.Args[0]) + ")", unary
	case kir.Where:
		if test := e.Args[0]; test.Op == kir.Eq && !test.Args[0].Type.IsFloat() {
			return p.use("choose") + "<" + p.typeName(e.Type) + ">(" + p.list(e.Args, ", ") + ")", unary
		}
		return p.within(e.Args[0], logicalOr) + " ? " + p.within(e.Args[1], logicalOr) + " : " + p.expr(e.Args[2]), conditional
	}
	if op, ok := operators[e.Op]; ok {
		left, right := op.level, op.level+1
		switch {
		case e.Type == fusion.Bool && op.level == bitwise && !e.Any(isFloat): // on data, && would be a branch
			op, left, right = logicalOperators[e.Op], logicalAnd, logicalAnd
		case op.level == bitwise:
			left, right = unary, unary
		case op.level == relational:
			left = right
		}
		return p.within(e.Args[0], left) + op.text + p.within(e.Args[1], right), op.level
	}
	if name, ok := narrowFunctions[e.Op]; ok && e.Type == fusion.I32 {
		return p.call(name, e.Args...), unary
	}
	column := 2
	if e.Type.IsFloat() {
		column = e.Type.Size() / 8
	}
	return p.call(functions[e.Op][column], e.Args...), unary
}

func isFloat(e *kir.Expr) bool { return e.Type.IsFloat() }

func (p *printer) literal(e *kir.Expr) string {
	v, whole := e.Type.Float(e.Bits), e.Type.Int(e.Bits)
	finite := !math.IsInf(v, 0) && !math.IsNaN(v)
	switch {
	case e.Type == fusion.Bool:
		return strconv.FormatBool(whole != 0)
	case e.Type == fusion.I32:
		return strconv.FormatInt(whole, 10)
	case e.Type == fusion.I64 && whole == math.MinInt64:
		return "(-9223372036854775807LL - 1)"
	case e.Type == fusion.I64:
		return strconv.FormatInt(whole, 10) + "LL"
	case e.Type.Size() < wordBytes:
		return fmt.Sprintf("(%s)%#x", p.typeName(e.Type), e.Bits)
	case !finite && e.Type == fusion.F32:
		return fmt.Sprintf("__uint_as_float(%#x /* %v */)", e.Bits, v)
	case !finite:
		return fmt.Sprintf("__longlong_as_double(%#x /* %v */)", e.Bits, v)
	}
	text := strconv.FormatFloat(v, 'g', -1, 8*e.Type.Size())
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	if e.Type == fusion.F32 {
		text += "f"
	}
	return text
}
