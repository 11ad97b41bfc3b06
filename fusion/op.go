package fusion

// Op is what a node computes.
type Op uint8

// The operations. Their names enter a graph's hash; their numbers do not.
const (
	Input  Op = iota // a tensor in memory
	Scalar           // a float that is passed at run time
	Const
	Iota   // the row-major position within the axes Over
	Extent // the number of positions within the axes Over

	Cast
	Broadcast
	Neg
	Abs
	Not
	Exp
	Log
	Sqrt
	Rsqrt
	Tanh
	Erf
	Round

	Add
	Sub
	Mul
	Div
	Maximum
	Minimum
	And
	Or
	Xor
	ShiftRight

	Eq
	Ne
	Lt
	Le

	Where

	Sum
	Prod
	Max
	Min
	ArgMax
	ArgMin
	SumExp    // the sum of exp(x - amax(x)); only [Problem.Online] makes these two
	Deviation // the sum of (x - mean(x))²

	// NumOps is the first number that is free for a later stage's operations.
	NumOps
)

var opNames = [NumOps]string{
	Input: "input", Scalar: "scalar", Const: "const", Iota: "iota", Extent: "extent",
	Cast: "cast", Broadcast: "broadcast", Neg: "neg", Abs: "abs", Not: "not",
	Exp: "exp", Log: "log", Sqrt: "sqrt", Rsqrt: "rsqrt", Tanh: "tanh", Erf: "erf", Round: "round",
	Add: "add", Sub: "sub", Mul: "mul", Div: "div", Maximum: "maximum", Minimum: "minimum",
	And: "and", Or: "or", Xor: "xor", ShiftRight: "shift_right",
	Eq: "eq", Ne: "ne", Lt: "lt", Le: "le", Where: "where",
	Sum: "sum", Prod: "prod", Max: "amax", Min: "amin", ArgMax: "argmax", ArgMin: "argmin",
	SumExp: "sum_exp", Deviation: "deviation",
}

func (op Op) String() string { return opNames[op] }

// IsComparison reports whether op compares two values and gives a Bool.
func (op Op) IsComparison() bool { return Eq <= op && op <= Le }

// IsReduction reports whether op reduces the axes Over.
func (op Op) IsReduction() bool { return Sum <= op && op <= Deviation }

// IsOnline reports whether op is a reduction that keeps a statistic of its
// operand as it goes.
func (op Op) IsOnline() bool { return op == SumExp || op == Deviation }

// StateSize is the number of values that a reduction keeps. Its result is the last.
func (op Op) StateSize() int {
	switch {
	case op == Deviation:
		return 4 // the count, the mean, what rounding took from the mean, the sum
	case op == SumExp || op.IsArg():
		return 2 // the extreme, then the sum or the position
	}
	return 1
}

// IsArg reports whether op is a reduction that gives a position.
func (op Op) IsArg() bool { return op == ArgMax || op == ArgMin }

// Step is the pointwise operation that a reduction repeats. For one with a
// compound state, it is the one that finds the first value.
func (op Op) Step() Op {
	return [...]Op{Sum: Add, Prod: Mul, Max: Maximum, Min: Minimum, ArgMax: Maximum, ArgMin: Minimum, SumExp: Maximum, Deviation: Add}[op]
}

// Identity is the element of type t that a reduction starts from.
func (op Op) Identity(t DType) uint64 {
	switch op.Step() {
	case Add:
		return t.FromInt(0)
	case Mul:
		return t.FromInt(1)
	case Maximum:
		return t.FromFloat(-infinity)
	}
	return t.FromFloat(infinity)
}
