package sim

// FaultKind is a class of mistake that the machine catches.
type FaultKind uint8

// The kinds of fault.
const (
	OutOfBounds FaultKind = iota
	Misaligned
	Unwritten
	ReadOnlyWrite
	Race
	DivergentBarrier
	InactiveShuffle
	Deadlock
	LocalMemory
	MissingOutput
)

func (k FaultKind) String() string {
	return [...]string{
		OutOfBounds: "out of bounds", Misaligned: "misaligned", Unwritten: "unwritten memory",
		ReadOnlyWrite: "read-only memory", Race: "race", DivergentBarrier: "divergent barrier",
		InactiveShuffle: "shuffle from an inactive lane", Deadlock: "deadlock",
		LocalMemory: "local memory", MissingOutput: "output not written",
	}[k]
}

// Fault is a mistake in a kernel.
type Fault struct {
	Kind   FaultKind
	Detail string
}

func (f *Fault) Error() string { return f.Kind.String() + ": " + f.Detail }
