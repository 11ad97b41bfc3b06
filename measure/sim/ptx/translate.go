package ptx

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/measure/sim"
)

// translator turns one kernel into a program.
type translator struct {
	sim.Assembler
	widths    map[string]int // the bits in each declared register, or family of them
	registers map[string]sim.Reg
	symbols   map[string]uint64 // parameters' values, and shared arrays' addresses
	literals  map[string]uint64 // registers that were last set to a literal
	labels    map[string]int
	jumps     map[int]string
	relaxed   bool // whether the latest arrival at the cluster's barrier was

	// The instruction at hand.
	instruction
	err error
}

// instruction is "@guard opcode.modifiers.types operands".
type instruction struct {
	guard     sim.Reg
	unless    bool
	opcode    string
	modifiers []string
	types     []scalar
	operands  []string
}

// Bind makes the program for a launch with the given arguments, and so many bytes
// of dynamic shared memory.
func (k *Kernel) Bind(args []uint64, staging int) (*sim.Program, error) {
	if len(args) != len(k.Parameters) {
		return nil, fmt.Errorf("PTX: %d arguments for %d parameters", len(args), len(k.Parameters))
	}
	t := &translator{
		widths: map[string]int{}, registers: map[string]sim.Reg{}, symbols: map[string]uint64{},
		literals: map[string]uint64{}, labels: map[string]int{}, jumps: map[int]string{},
	}
	for i, p := range k.Parameters {
		t.symbols[p.Name] = args[i] & ones(8*p.Bytes)
	}
	if staging > 0 {
		t.symbols["staging"] = t.NewArray(sim.Array{Name: "staging", Bytes: staging, Unit: 1})
	}
	for statement := range strings.SplitSeq(k.body, ";") {
		if t.statement(statement); t.err != nil {
			return nil, fmt.Errorf("PTX: %s: %w", strings.Join(strings.Fields(statement), " "), t.err)
		}
	}
	for at, label := range t.jumps {
		var found bool
		if t.Code[at].Target, found = t.labels[label]; !found {
			return nil, fmt.Errorf("PTX: there is no label %s", label)
		}
	}
	return t.Finish(), nil
}

func (t *translator) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

var (
	errUnknown = errors.New("unknown instruction")
	label      = regexp.MustCompile(`^([$\w]+):\s`)
	family     = regexp.MustCompile(`^(\S+?)(<\d+>)?$`)
)

func (t *translator) statement(text string) {
	// Each instruction takes for granted the operands and types that the ISA gives it.
	defer func() {
		if cause := recover(); cause != nil {
			t.fail(fmt.Errorf("malformed instruction (%v)", cause))
		}
	}()
	// Braces only scope declarations, and a later one hides an earlier.
	for text = strings.TrimLeft(text, "{} \t\n"); strings.HasPrefix(text, "$"); text = strings.TrimLeft(text, "{} \t\n") {
		match := label.FindStringSubmatch(text)
		if match == nil {
			break
		}
		t.labels[match[1]], text = len(t.Code), text[len(match[0]):]
	}
	switch {
	case text == "" || strings.HasPrefix(text, ".pragma"):
	case strings.HasPrefix(text, ".reg"):
		fields := strings.Fields(strings.ReplaceAll(text, ",", " "))
		for _, declared := range fields[2:] {
			name := family.FindStringSubmatch(declared)[1]
			t.widths[name] = scalars[fields[1][1:]].bits
			delete(t.registers, name)
		}
	case strings.HasPrefix(text, ".shared"):
		match := array.FindStringSubmatch(text)
		if match == nil {
			t.fail(errUnknown)
			return
		}
		shared := sharedArray(match)
		t.symbols[shared.Name] = t.NewArray(shared)
	default:
		t.decode(text)
		t.translate()
	}
}

func (t *translator) decode(text string) {
	word := func() string {
		end := strings.IndexAny(text+" ", " \t\n")
		first := text[:end]
		text = strings.TrimSpace(text[end:])
		return first
	}
	t.instruction = instruction{}
	if text[0] == '@' {
		name, negated := strings.CutPrefix(word()[1:], "!")
		t.guard, t.unless = t.register(name), negated
	}
	parts := strings.Split(word(), ".")
	t.opcode = parts[0]
	for _, part := range parts[1:] {
		if s, isType := scalars[part]; isType {
			t.types = append(t.types, s)
		} else {
			t.modifiers = append(t.modifiers, part)
		}
	}
	for text != "" {
		end := strings.IndexByte(text+",", ',')
		if text[0] == '{' {
			end = min(strings.IndexByte(text+"}", '}')+1, len(text))
		}
		t.operands = append(t.operands, strings.TrimSpace(text[:end]))
		text = strings.TrimLeft(text[end:], ", \t\n")
	}
}

// take consumes the first of some modifiers that the instruction has. One that
// nothing consumes makes the instruction unknown.
func (t *translator) take(modifiers ...string) string {
	for i, m := range t.modifiers {
		if slices.Contains(modifiers, m) {
			t.modifiers = slices.Delete(t.modifiers, i, i+1)
			return m
		}
	}
	return ""
}

func (t *translator) width(name string) int {
	if bits, ok := t.widths[name]; ok {
		return bits
	}
	return t.widths[strings.TrimRight(name, "0123456789")]
}

func (t *translator) register(name string) sim.Reg {
	if t.registers[name] == 0 {
		if t.width(name) == 0 && name != "_" {
			t.fail(fmt.Errorf("unknown operand %s", name))
		}
		t.registers[name] = t.NewReg((t.width(name) + 16) / 32)
	}
	return t.registers[name]
}

// literal reads a number, or a symbol's value.
func (t *translator) literal(text string) (uint64, bool) {
	if value, ok := t.symbols[text]; ok {
		return value, true
	}
	if strings.HasPrefix(text, "0f") || strings.HasPrefix(text, "0d") {
		text = "0x" + text[2:]
	}
	magnitude, negative := strings.CutPrefix(strings.TrimSuffix(text, "U"), "-")
	value, err := strconv.ParseUint(magnitude, 0, 64)
	if negative {
		value = -value
	}
	return value, err == nil
}

// fixed is the value of an operand that must be known before the launch.
func (t *translator) fixed(text string) uint64 {
	value, ok := t.literal(text)
	if !ok {
		if value, ok = t.literals[text]; !ok {
			t.fail(fmt.Errorf("%s is not a constant", text))
		}
	}
	return value
}

func (t *translator) source(text string, of scalar) sim.Reg {
	if value, ok := t.literal(text); ok {
		return t.Const(value & ones(of.bits))
	}
	return t.register(text)
}

func (t *translator) target(name string) sim.Reg {
	delete(t.literals, name)
	return t.register(name)
}

// elements lists the parts of a vector operand, or a scalar one by itself.
func elements(operand string) []string {
	return strings.Fields(strings.NewReplacer("{", "", "}", "", ",", " ").Replace(operand))
}

func (t *translator) emit(in sim.Instr) int {
	in.Guard, in.Unless, in.Cost = t.guard, t.unless, 1
	return t.Emit(in)
}

// compute emits a function of the source operands, which have the given types.
func (t *translator) compute(f sim.Function, types ...scalar) {
	if f == nil || len(t.operands) != 1+len(types) {
		t.fail(errUnknown)
		return
	}
	in := sim.Instr{Function: f}
	for i, of := range types {
		in.Src = append(in.Src, t.source(t.operands[1+i], of))
	}
	in.Dst = []sim.Reg{t.target(t.operands[0])}
	t.emit(in)
}

func (t *translator) translate() {
	var of scalar
	if len(t.types) > 0 {
		of = t.types[0]
	}
	switch special := specials[t.opcode]; {
	case special != nil:
		special(t, of)
	case of.class == floating:
		t.floatArithmetic(of)
	case of.bits > 0:
		t.intArithmetic(of)
	default:
		t.fail(errUnknown)
	}
	if len(t.modifiers) > 0 {
		t.fail(errUnknown)
	}
}
