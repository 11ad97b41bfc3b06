package script

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Starlark counts steps, but one step can take any memory and time: `[0] * n`, or `str` of
// a list that holds another twice, sixty deep. So [meterFile] has a program pass the operands
// of every such step through a meter, which charges for their size before the step is taken.

// The meter's functions. No program can write these names, so none can shadow them.
const (
	meterOperand = "metered operand"
	meterCallee  = "metered callee"
	meterLeft    = "metered left"
	meterRight   = "metered right of " // and the operator, if its result can outgrow its operands
)

// meter is what a program has spent, counted in elements, characters and the bits of large integers.
type meter struct {
	spent int
	// left has the first operand of each operator whose second is being worked out.
	left []starlark.Value
}

func (m *meter) define(names starlark.StringDict) {
	define := func(name string, body func(starlark.Value) (starlark.Value, error)) {
		names[name] = starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
			return body(args[0])
		})
	}
	define(meterOperand, func(v starlark.Value) (starlark.Value, error) { return v, m.charge(sizeOf(v)) })
	define(meterCallee, m.callee)
	define(meterLeft, func(v starlark.Value) (starlark.Value, error) {
		m.left = append(m.left, v)
		return v, nil
	})
	for _, operator := range []syntax.Token{syntax.PLUS, syntax.STAR, syntax.PERCENT} {
		define(meterRight+operator.String(), func(y starlark.Value) (starlark.Value, error) {
			x := m.left[len(m.left)-1]
			m.left = m.left[:len(m.left)-1]
			return y, m.charge(operatorCost(operator, x, y))
		})
	}
}

func (m *meter) charge(size int) error {
	if size > maxValueSize {
		return fmt.Errorf("a value would have more than %d elements, characters or bits", maxValueSize)
	}
	if m.spent += size; m.spent > maxTotalSize {
		return fmt.Errorf("the fusion works through more than %d elements, characters or bits", maxTotalSize)
	}
	return nil
}

// callee has a built-in function charge for its arguments. A function of the program pays as it goes.
func (m *meter) callee(v starlark.Value) (starlark.Value, error) {
	function, ok := v.(*starlark.Builtin)
	if !ok {
		return v, nil
	}
	return starlark.NewBuiltin(function.Name(), func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
		if err := m.charge(callCost(function, args, keywords)); err != nil {
			return nil, err
		}
		if name := function.Name(); name == "sorted" || name == "min" || name == "max" { // they call their key
			for _, pair := range keywords {
				pair[1], _ = m.callee(pair[1])
			}
			if name == "sorted" && len(args) > 1 {
				args[1], _ = m.callee(args[1])
			}
		}
		return function.CallInternal(thread, args, keywords)
	}), nil
}

func callCost(function *starlark.Builtin, args starlark.Tuple, keywords []starlark.Tuple) int {
	given, named, receiver := sizeOf(args), 0, function.Receiver()
	for _, pair := range keywords {
		named = min(named+sizeOf(pair), maxValueSize+1)
	}
	text, _ := receiver.(starlark.String)
	switch function.Name() {
	case "append", "len":
		return 0
	case "format":
		return len(text) + strings.Count(string(text), "{")*(given+named)
	case "join", "replace":
		return (1 + len(text)) * given
	case "print", "fail": // with sep
		return given + len(args)*named + named
	}
	return sizeOf(receiver) + given + named
}

func operatorCost(operator syntax.Token, x, y starlark.Value) int {
	format, isText := x.(starlark.String)
	switch {
	case operator == syntax.PERCENT && isText:
		return len(format) + strings.Count(string(format), "%")*sizeOf(y)
	case operator == syntax.STAR && starlark.Len(x) >= 0:
		return sizeOf(x) * repeats(y)
	case operator == syntax.STAR && starlark.Len(y) >= 0:
		return sizeOf(y) * repeats(x)
	}
	return sizeOf(x) + sizeOf(y)
}

func repeats(count starlark.Value) int {
	n, _ := starlark.AsInt32(count) // Starlark refuses any other
	return max(n, 1)
}

// sizeOf counts a value that is held twice twice, as printing or hashing it would. It
// gives up once past maxValueSize, which also ends a cycle.
func sizeOf(v starlark.Value) (size int) {
	var add func(starlark.Value) bool
	add = func(v starlark.Value) bool {
		if size++; size > maxValueSize {
			return false
		}
		switch v := v.(type) {
		case starlark.String, starlark.Bytes:
			size += starlark.Len(v)
		case starlark.Int:
			if _, small := v.Int64(); !small {
				size += v.BigInt().BitLen()
			}
		case *starlark.Function:
			size += len(v.Name())
		case starlark.IterableMapping:
			for key, value := range starlark.Entries(v) {
				if !add(key) || !add(value) {
					return false
				}
			}
		case starlark.Iterable:
			for element := range starlark.Elements(v) {
				if !add(element) {
					return false
				}
			}
		}
		return size <= maxValueSize
	}
	add(v)
	return min(size, maxValueSize+1)
}
