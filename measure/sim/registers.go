package sim

import "slices"

// Finish ends the program. Registers that are never alive together come to
// share a slot, which keeps a warp's state in the host's cache, and the most
// that are alive at once is the estimate of what the card needs.
func (a *Assembler) Finish() *Program {
	const fixed = 8 // what the card's compiler takes beyond the live values
	a.Emit(Instr{Kind: Exit, Cost: 1})
	born, dies := make([][]Reg, len(a.Code)), make([][]Reg, len(a.Code))
	for r, life := range a.lives() {
		if life.used {
			born[life.first], dies[life.last] = append(born[life.first], Reg(r)), append(dies[life.last], Reg(r))
		}
	}
	slot := make([]Reg, len(a.widths)+1)
	var free []Reg
	live := 0
	for pc := range a.Code {
		for _, r := range born[pc] {
			if len(free) == 0 {
				a.slots++
				free = append(free, Reg(a.slots))
			}
			slot[r], free = free[len(free)-1], free[:len(free)-1]
			live += a.widths[r-1]
		}
		a.Registers = max(a.Registers, live+fixed)
		in := &a.Code[pc]
		in.Dst, in.Src = slices.Clone(in.Dst), slices.Clone(in.Src)
		in.registers(func(r *Reg) { *r = slot[*r] })
		for _, r := range dies[pc] {
			free = append(free, slot[r])
			live -= a.widths[r-1]
		}
	}
	return &a.Program
}

func (in *Instr) registers(visit func(*Reg)) {
	for _, list := range [][]Reg{in.Dst, in.Src} {
		for i := range list {
			if list[i] > 0 {
				visit(&list[i])
			}
		}
	}
	if in.Guard > 0 {
		visit(&in.Guard)
	}
}

type life struct {
	used        bool
	first, last int
}

// lives gives the stretch of code in which each register matters. One that
// crosses the edge of a loop lives through all of it.
func (a *Assembler) lives() []life {
	lives := make([]life, len(a.widths)+1)
	for pc := range a.Code {
		a.Code[pc].registers(func(r *Reg) {
			if !lives[*r].used {
				lives[*r] = life{used: true, first: pc}
			}
			lives[*r].last = pc
		})
	}
	for grew := true; grew; {
		grew = false
		for pc, in := range a.Code {
			if in.Kind != Branch && in.Kind != Next || in.Target > pc {
				continue
			}
			for r, l := range lives {
				inside, apart := in.Target <= l.first && l.last <= pc, l.last < in.Target || pc < l.first
				if whole := (life{true, min(l.first, in.Target), max(l.last, pc)}); l.used && !inside && !apart && l != whole {
					lives[r], grew = whole, true
				}
			}
		}
	}
	return lives
}
