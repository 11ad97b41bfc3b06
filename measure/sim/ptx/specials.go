package ptx

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

// specials is the instructions that are not arithmetic on one type.
var specials = map[string]func(*translator, scalar){
	"mov": (*translator).move, "ld": (*translator).load, "st": (*translator).store,
	"atom": (*translator).atomic, "shfl": (*translator).shuffle,
	"cvt": (*translator).convert, "setp": (*translator).compare,
	"selp": func(t *translator, of scalar) {
		t.compute(sim.Ternary(func(a, b, c uint64) uint64 { return a&-c | b&(c-1) }), of, of, predicate)
	},
	"cvta": func(t *translator, of scalar) { // an address is its own generic one
		if t.take("to"); t.take("global", "shared") == "" {
			t.fail(errUnknown)
		}
		t.compute(sim.Move, of)
	},
	"bra": func(t *translator, _ scalar) {
		t.take("uni")
		t.jumps[t.emit(sim.Instr{Kind: sim.Branch})] = t.operands[0]
	},
	"ret": func(t *translator, _ scalar) { t.emit(sim.Instr{Kind: sim.Exit}) },
	"bar": func(t *translator, _ scalar) {
		if t.take("sync") == "" || len(t.operands) != 1 || t.fixed(t.operands[0]) != 0 {
			t.fail(errUnknown)
		}
		t.emit(sim.Instr{Kind: sim.Barrier})
	},
	"barrier": (*translator).clusterBarrier, "cp": (*translator).copyAsync,
	"createpolicy": func(t *translator, of scalar) {
		if t.take("fractional"); t.take("L2::evict_first") == "" {
			t.fail(errUnknown)
		}
		t.operands[1] = "0" // only a hint reads it
		t.compute(sim.Move, of)
	},
	"mapa": func(t *translator, of scalar) {
		if t.take("shared::cluster") == "" {
			t.fail(errUnknown)
		}
		t.compute(sim.Binary(sim.Remote), of, word)
	},
	"membar": (*translator).fence, "fence": (*translator).fence,
}

// clusterBarrier knows an arrival that its wait follows at once.
func (t *translator) clusterBarrier(scalar) {
	switch t.take("cluster") + "." + t.take("arrive", "wait") {
	case "cluster.arrive":
		t.relaxed = t.take("relaxed", "release") == "relaxed"
	case "cluster.wait":
		t.take("acquire")
		t.emit(sim.Instr{Kind: sim.Barrier, Cluster: true, Relaxed: t.relaxed})
	default:
		t.fail(errUnknown)
	}
}

func (t *translator) copyAsync(scalar) {
	switch t.take("async") + "." + t.take("commit_group", "wait_group", "cg") {
	case "async.commit_group":
		t.emit(sim.Instr{Kind: sim.Commit})
	case "async.wait_group":
		t.emit(sim.Instr{Kind: sim.Await, Trips: int64(t.fixed(t.operands[0]))})
	case "async.cg":
		to := t.source(strings.Trim(t.operands[0], "[]"), word)
		if t.take("shared") == "" || len(t.operands) < 4 || t.fixed(t.operands[2]) != scheduler.VectorBytes {
			t.fail(errUnknown)
			return
		}
		in := t.access(sim.Copy, t.operands[1], scalar{})
		in.Src = append(in.Src, to, t.source(t.operands[3], word))
		t.emit(in)
	default:
		t.fail(errUnknown)
	}
}

// fence knows only those that order accesses for the whole device.
func (t *translator) fence(scalar) {
	if t.take("sc", "acq_rel"); t.take("gl", "gpu", "sys") == "" {
		t.fail(errUnknown)
	}
	t.emit(sim.Instr{Kind: sim.Fence})
}

var positions = map[string]scheduler.Binding{
	"%tid.x": scheduler.ThreadX, "%tid.y": scheduler.ThreadY, "%tid.z": scheduler.ThreadZ,
	"%ctaid.x": scheduler.BlockX, "%ctaid.y": scheduler.BlockY,
}

// move also packs and unpacks vectors, whose first element is the lowest.
func (t *translator) move(of scalar) {
	to, from := elements(t.operands[0]), elements(t.operands[1])
	half := scalar{bits: of.bits / 2}
	switch binding, isPosition := positions[from[0]]; {
	case isPosition:
		t.emit(sim.Instr{Kind: sim.Position, Binding: binding, Dst: []sim.Reg{t.target(to[0])}})
	case len(to) == 2 && len(from) == 1:
		for i, name := range to {
			t.operands[0] = name
			t.compute(sim.Unary(func(x uint64) uint64 { return half.extend(x >> (i * half.bits)) }), of)
		}
	case len(to) == 1 && len(from) == 2:
		t.operands = slices.Concat(to, from)
		t.compute(sim.Binary(func(low, high uint64) uint64 { return low | high<<half.bits }), half, half)
	default:
		t.compute(sim.Move, of)
		if value, ok := t.literal(from[0]); ok {
			t.literals[to[0]] = value
		}
	}
}

// access starts an instruction on the address [base+offset].
func (t *translator) access(kind sim.Kind, address string, of scalar) sim.Instr {
	t.take("v2", "v4")
	in := sim.Instr{Kind: kind, Streaming: t.take("cs", "L2::cache_hint") != "", Size: of.bits / 8, Shared: strings.HasPrefix(t.take("global", "shared", "shared::cluster"), "shared")}
	base, offset, displaced := strings.Cut(strings.Trim(address, "[]"), "+")
	if in.Src = []sim.Reg{t.source(base, scalars["b64"])}; displaced {
		in.Offset = int64(t.fixed(offset))
	}
	return in
}

func (t *translator) load(of scalar) {
	if t.take("param") != "" {
		t.operands[1] = strings.Trim(t.operands[1], "[]")
		t.compute(sim.Move, of)
		return
	}
	in := t.access(sim.Load, t.operands[1], of)
	in.Cached, in.Volatile = t.take("nc") != "", t.take("volatile") != ""
	names := elements(t.operands[0])
	for _, name := range names {
		in.Dst = append(in.Dst, t.target(name))
	}
	t.emit(in)
	for _, name := range names {
		if mask := ones(t.width(name)); of.class == signed && t.width(name) > of.bits {
			t.operands = []string{name, name}
			t.compute(sim.Unary(func(x uint64) uint64 { return of.extend(x) & mask }), of)
		}
	}
}

func (t *translator) store(of scalar) {
	in := t.access(sim.Store, t.operands[0], of)
	for _, value := range elements(t.operands[1]) {
		in.Src = append(in.Src, t.source(value, of))
	}
	t.emit(in)
}

func (t *translator) atomic(of scalar) {
	if of.class == floating {
		t.fail(errors.New("a floating-point atomic would make the result depend on timing"))
	}
	if t.take("add") == "" {
		t.fail(errUnknown)
	}
	in := t.access(sim.AtomicAdd, t.operands[1], of)
	in.Src, in.Dst = append(in.Src, t.source(t.operands[2], of)), []sim.Reg{t.target(t.operands[0])}
	t.emit(in)
}

// shuffle knows the butterfly of a whole warp: d[|p], a, b, c, membermask.
func (t *translator) shuffle(of scalar) {
	const wholeWarp, everyLane = 0x1f, 0xffffffff
	if t.take("sync") == "" || t.take("bfly") == "" || t.fixed(t.operands[3]) != wholeWarp || uint32(t.fixed(t.operands[4])) != everyLane {
		t.fail(errUnknown)
	}
	to, inRange, reports := strings.Cut(t.operands[0], "|")
	t.emit(sim.Instr{Kind: sim.Shuffle, Src: []sim.Reg{t.source(t.operands[1], of), t.source(t.operands[2], of)}, Dst: []sim.Reg{t.target(to)}})
	if reports {
		t.operands = []string{inRange, "1"}
		t.compute(sim.Move, predicate)
	}
}

// An outcome is how two values stand; a comparison is the outcomes that satisfy it.
const (
	less = 1 << iota
	equal
	greater
	unordered
)

var comparisons = map[string]int{
	"eq": equal, "ne": less | greater, "lt": less, "le": less | equal, "gt": greater, "ge": greater | equal,
	"equ": equal | unordered, "neu": less | greater | unordered, "ltu": less | unordered,
	"leu": less | equal | unordered, "gtu": greater | unordered, "geu": greater | equal | unordered,
	"num": less | equal | greater, "nan": unordered,
}

func (t *translator) compare(of scalar) {
	if len(t.modifiers) == 0 || comparisons[t.modifiers[0]] == 0 {
		t.fail(errUnknown)
		return
	}
	wanted := comparisons[t.take(t.modifiers[0])]
	t.compute(sim.Binary(func(x, y uint64) uint64 {
		below, above := of.less(x, y), of.less(y, x)
		same := !below && !above
		if of.class == floating {
			a, b := of.format.Float(x), of.format.Float(y)
			below, same, above = a < b, a == b, a > b
		}
		outcome := sim.Truth(below)*less + sim.Truth(same)*equal + sim.Truth(above)*greater
		return sim.Truth(int(cmp.Or(outcome, unordered))&wanted != 0)
	}), of, of)
}
