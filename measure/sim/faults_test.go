package sim_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

// plant changes a right kernel into a faulty one.
type plant func(*kir.Kernel)

// replacing rewrites the n-th statement, from 0, that is of type S and satisfies matches.
func replacing[S kir.Stmt](n int, matches func(S) bool, with func(S) []kir.Stmt) plant {
	return func(k *kir.Kernel) {
		seen := 0
		k.Stages[0].Body = kir.Rewrite(k.Stages[0].Body, func(stmt kir.Stmt) []kir.Stmt {
			if s, ok := stmt.(S); ok && (matches == nil || matches(s)) {
				if seen++; seen == n+1 {
					return with(s)
				}
			}
			return []kir.Stmt{stmt}
		})
	}
}

func drop[S kir.Stmt](S) []kir.Stmt { return nil }

func without(plain kir.Plain, n int) plant {
	return replacing(n, func(s kir.Plain) bool { return s == plain }, drop)
}

func onlyBelow[S kir.Stmt](b scheduler.Binding, limit int64) func(S) []kir.Stmt {
	return func(s S) []kir.Stmt {
		return []kir.Stmt{kir.If{Cond: kir.Apply(kir.Lt, kir.PositionOn(b), kir.Int(fusion.I32, limit)), Then: []kir.Stmt{s}}}
	}
}

func shifted(by int64) plant {
	return replacing(0, nil, func(s kir.LoadVector) []kir.Stmt {
		s.From = s.From.Buffer.At(s.From.Args[0].Plus(kir.Int(fusion.I32, by)))
		return []kir.Stmt{s}
	})
}

func storeTo(space kir.Space) func(kir.Store) bool {
	return func(s kir.Store) bool { return s.To.Buffer.Space == space }
}

func TestEachCheckCatchesAPlantedFault(t *testing.T) {
	const (
		block   = `{"vector_width":4,"threads_reduction":128,"unroll_reduction":2}`
		grid    = `{"vector_width":4,"threads_reduction":64,"blocks_reduction":4}`
		cluster = `{"vector_width":4,"threads_reduction":32,"blocks_reduction":4,"cluster_reduction":true}`
		staged  = `{"vector_width":2,"threads_reduction":128,"unroll_reduction":4,"stage_in_shared_memory":true}`
	)
	isBarrier := func(s kir.Plain) bool { return s == kir.Barrier }
	unguard := func(s kir.If) []kir.Stmt { return s.Then }
	cases := []struct {
		name, op, config string
		plant            plant
		want             sim.FaultKind
	}{
		{"no barrier after the warps' results", "sum", block, without(kir.Barrier, 0), sim.Race},
		{"no barrier in the second reduction", "softmax", block, without(kir.Barrier, 1), sim.Race},
		{"no barrier before arriving", "sum", grid, without(kir.Barrier, 1), sim.Race},
		{"no fence before arriving", "sum", grid, without(kir.Fence, 0), sim.Race},
		{"no fence after arriving", "sum", grid, without(kir.Fence, 1), sim.Race},
		{"no wait for the other blocks", "softmax", grid, replacing(0, nil, drop[kir.Await]), sim.Race},
		{"every block finishes", "sum", grid, without(kir.Return, 0), sim.Race},
		{"every warp writes the result", "sum", block, replacing(0, func(s kir.If) bool {
			return s.Cond.Op == kir.Eq && s.Cond.Args[0].Name == "ty"
		}, func(s kir.If) []kir.Stmt { return slices.Concat(s.Then, s.Then) }), sim.Race},
		{"no bounds test", "sum", block, func(k *kir.Kernel) {
			for range 2 { // the load's, and the addition's
				replacing(0, func(s kir.If) bool { return s.Bounds && s.Cond.Args[1].Op == kir.Const }, unguard)(k)
			}
		}, sim.OutOfBounds},
		{"a load before the start", "sum", block, shifted(-4), sim.OutOfBounds},
		{"a load off its alignment", "sum", block, shifted(1), sim.Misaligned},
		{"a partial result not written", "sum", block, replacing(0, storeTo(kir.Shared), onlyBelow[kir.Store](scheduler.ThreadY, 3)), sim.Unwritten},
		{"a row not written", "sum", block, replacing(0, storeTo(kir.Output), onlyBelow[kir.Store](scheduler.BlockX, 2)), sim.MissingOutput},
		{"a barrier for some warps", "sum", block, replacing(0, isBarrier, onlyBelow[kir.Plain](scheduler.ThreadY, 2)), sim.DivergentBarrier},
		{"a barrier for some lanes", "sum", block, replacing(0, isBarrier, onlyBelow[kir.Plain](scheduler.ThreadX, 7)), sim.DivergentBarrier},
		{"a shuffle for some lanes", "sum", block, replacing(0, func(s kir.For) bool { return s.Var.Name == "hop" }, onlyBelow[kir.For](scheduler.ThreadX, 16)), sim.InactiveShuffle},
		{"no barrier before reading another block", "sum", cluster, replacing(0, func(s kir.Plain) bool { return s == kir.ClusterBarrier },
			func(kir.Plain) []kir.Stmt { return []kir.Stmt{kir.LeaveCluster} }), sim.Race},
		{"a block that leaves while it is read", "softmax", cluster, without(kir.LeaveCluster, 0), sim.OutOfBounds},
		{"no barrier after the copies", "sum", staged, without(kir.Barrier, 0), sim.Race},
		{"a block that never arrives", "softmax", grid, replacing(0, nil, onlyBelow[kir.Arrive](scheduler.BlockY, 3)), sim.Deadlock},
	}
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		for _, c := range cases {
			s := testkit.Scheduler(t, c.op+" f32 3x1000")
			k, err := lowering.Lower(s, testkit.Config(t, c.config), nil)
			testkit.Must(t, err)
			inputs := oracle.HostInputs(s.Problem, s.Reduced, 0)
			_, err = sim.Run(t.Context(), s.Device, load, k, s.Problem, inputs, 0)
			testkit.Must(t, err)
			c.plant(k)
			for seed := range uint64(4) {
				_, err = sim.Run(t.Context(), s.Device, load, k, s.Problem, inputs, seed)
				if fault, ok := errors.AsType[*sim.Fault](err); !ok || fault.Kind != c.want {
					t.Errorf("%s, seed %d: got %v, want %v", c.name, seed, err, c.want)
				}
			}
		}
	})
}

func TestAGridThatIsNotResidentDeadlocks(t *testing.T) {
	s := testkit.Scheduler(t, "softmax f32 8192")
	k, err := lowering.Lower(s, testkit.Config(t, `{"threads_reduction":1024,"blocks_reduction":8}`), nil)
	testkit.Must(t, err)
	small := s.Device
	small.SMs = 2
	_, err = sim.Run(t.Context(), small, sim.LoadIR, k, s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0), 0)
	testkit.WantError(t, err, "deadlock: 4 blocks wait, and 4 more cannot start")
}

func TestAnUnwrittenRegisterIsCaught(t *testing.T) {
	s := testkit.Scheduler(t, "sum f32 3x64")
	k, err := lowering.Lower(s, testkit.Config(t, `{"threads_reduction":32}`), nil)
	testkit.Must(t, err)
	replacing(0, storeTo(kir.Local), drop)(k)
	_, err = sim.NewMachines(s.Device, sim.LoadIR, k, s.Problem)
	testkit.WantError(t, err, "unwritten memory: a read of the local array sum_thread")
}

func TestACopyLandsOnlyAtItsWait(t *testing.T) {
	s := testkit.Scheduler(t, "sum f32 3x128")
	k, err := lowering.Lower(s, testkit.Config(t, `{"vector_width":4,"threads_reduction":32,"stage_in_shared_memory":true}`), nil)
	testkit.Must(t, err)
	replacing(0, nil, drop[kir.AwaitCopies])(k)
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0))
		outputs, err := sim.Run(t.Context(), s.Device, load, k, s.Problem, reference.Inputs, 0)
		testkit.Must(t, err)
		testkit.WantError(t, reference.Check(outputs), "is NaN")
	})
}
