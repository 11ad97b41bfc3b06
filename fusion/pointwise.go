package fusion

import "math"

// pointwise gives each pointwise operation its reference meaning. The operands
// have the length of out.
func pointwise(n *Node, out array, args []array) {
	from := n.Args[len(args)-1].Type
	switch {
	case n.Op == Broadcast:
		copy(out, args[0])
	case n.Op == Cast && (n.Type == held(from) || n.Type == from.Compute()):
		copy(out, args[0])
	case n.Op == Cast && n.Type == F32 && from == F64:
		apply(out, args[0], func(x float64) float64 { return float64(float32(x)) })
	case n.Op == Cast:
		for i, v := range args[0] {
			out[i] = held(n.Type).Convert(n.Type, n.Type.Convert(held(from), v))
		}
	case n.Op == Where:
		for i, condition := range args[0] {
			out[i] = args[2-condition][i]
		}
	case n.Op.IsComparison() && from.IsFloat():
		zip(out, args, n.Op.Comparison[float64]())
	case n.Op.IsComparison():
		zip(out, args, n.Op.Comparison[int64]())
	case len(args) == 2 && from.IsFloat():
		zip(out, args, n.Op.OnFloats())
	case len(args) == 2:
		zip(out, args, n.Op.OnInts())
	case from.IsFloat():
		apply(out, args[0], n.Op.OnFloat())
	default:
		apply(out, args[0], n.Op.OnInt())
	}
}

func apply[T number](out, arg array, f func(T) T) {
	results := out.as[T]()
	for i, v := range arg.as[T]() {
		results[i] = f(v)
	}
}

func zip[T, R number](out array, args []array, f func(a, b T) R) {
	results, left, right := out.as[R](), args[0].as[T](), args[1].as[T]()
	for i := range results {
		results[i] = f(left[i], right[i])
	}
}

// OnFloat is the meaning of a unary operation on a float. It is nil for any other op.
func (op Op) OnFloat() func(float64) float64 {
	switch op {
	case Neg:
		return func(x float64) float64 { return -x }
	case Abs:
		return math.Abs
	case Exp:
		return math.Exp
	case Log:
		return math.Log
	case Sqrt:
		return math.Sqrt
	case Rsqrt:
		return func(x float64) float64 { return 1 / math.Sqrt(x) }
	case Tanh:
		return math.Tanh
	case Erf:
		return math.Erf
	case Round:
		return math.RoundToEven
	}
	return nil
}

// OnInt is the meaning of a unary operation on an integer or a Bool.
func (op Op) OnInt() func(int64) int64 {
	switch op {
	case Neg:
		return func(x int64) int64 { return -x }
	case Abs:
		return func(x int64) int64 { return max(x, -x) }
	case Not:
		return func(x int64) int64 { return x ^ 1 }
	}
	panic("fusion: no " + op.String() + " of an integer")
}

// OnFloats is the meaning of a binary operation on floats.
func (op Op) OnFloats() func(a, b float64) float64 {
	if op == Div {
		return func(a, b float64) float64 { return a / b }
	}
	return arithmetic[float64](op)
}

// OnInts is the meaning of a binary operation on integers or Bools.
func (op Op) OnInts() func(a, b int64) int64 {
	switch op {
	case And:
		return func(a, b int64) int64 { return a & b }
	case Or:
		return func(a, b int64) int64 { return a | b }
	case Xor:
		return func(a, b int64) int64 { return a ^ b }
	case ShiftRight:
		return func(a, b int64) int64 { return a >> b }
	}
	return arithmetic[int64](op)
}

// arithmetic relies on Go's min and max, which propagate NaN as PyTorch's do.
func arithmetic[T number](op Op) func(a, b T) T {
	switch op {
	case Add:
		return func(a, b T) T { return a + b }
	case Sub:
		return func(a, b T) T { return a - b }
	case Mul:
		return func(a, b T) T { return a * b }
	case Maximum:
		return func(a, b T) T { return max(a, b) }
	case Minimum:
		return func(a, b T) T { return min(a, b) }
	}
	panic("fusion: " + op.String() + " is not arithmetic")
}

// Comparison is the meaning of a comparison: 1 if it holds, else 0.
func (op Op) Comparison[T number]() func(a, b T) int64 {
	return func(a, b T) int64 {
		if op == Eq && a == b || op == Ne && a != b || op == Lt && a < b || op == Le && a <= b {
			return 1
		}
		return 0
	}
}
