package lowering_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

var seeds = flag.Int("seeds", 400, "the number of random fusions; a quarter as many go through PTX")

// checkConfigs holds configurations to the oracle, and reports whether it decided anything.
func checkConfigs(t *testing.T, s *scheduler.Scheduler, configs []scheduler.Config, load sim.Loader, round int, description string) bool {
	t.Helper()
	reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, round))
	for _, c := range configs {
		outputs, err := testkit.Run(s, c, load, reference.Inputs)
		if err == nil {
			err = reference.Check(outputs)
		}
		if errors.Is(err, oracle.ErrUndecided) {
			return false
		} else if err != nil {
			t.Errorf("%v: %v\n%s", c, err, description)
		}
	}
	return true
}

func viaPTX(t *testing.T) bool { return strings.HasSuffix(t.Name(), "/ptx") }

func TestRandomFusionsMatchTheReference(t *testing.T) {
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		fusions, each, undecided := *seeds, 3, 0
		if viaPTX(t) {
			fusions, each = *seeds/4, 1
		}
		for seed := range fusions {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			program, description := testkit.RandomProgram(t, random)
			s, err := scheduler.New(program.Problem, scheduler.H100)
			testkit.Must(t, err)
			tilings, configs := s.Tilings(), make([]scheduler.Config, each)
			for i := range configs {
				configs[i] = testkit.RandomConfig(s, tilings, random)
			}
			if seed%8 == 0 {
				configs[0] = s.Plain()
			}
			if !checkConfigs(t, s, configs, load, seed, description) {
				undecided++
			}
		}
		if undecided > fusions/20 {
			t.Errorf("the oracle decided nothing for %d of %d fusions", undecided, fusions)
		}
	})
}

func TestBuiltinsMatchTheReference(t *testing.T) {
	layouts := []string{"bf16 37x520 1", "f32 300x72 0", "f16 9x1031 1", "f16 5x6x136 0+2", "f64 3x40x7x6 1+3", "bf16 72x17 1", "f16 6x8x35 0+2"}
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		for i, op := range script.Builtins() {
			for j, layout := range layouts {
				line, each := op+" "+layout, 8
				if viaPTX(t) {
					each = 2 * ((i + j) % 2)
				}
				manyAxes := strings.Contains(layout, "+")
				if strings.HasPrefix(op, "cross_entropy") && manyAxes || op == "group_norm" && !manyAxes {
					continue
				}
				s := testkit.Scheduler(t, line)
				tilings, random := s.Tilings(), rand.New(rand.NewPCG(uint64(i), uint64(j)))
				configs := testkit.Spread(tilings, each/2)
				for range each / 2 {
					configs = append(configs, testkit.RandomConfig(s, tilings, random))
				}
				if !checkConfigs(t, s, configs, load, 0, line) {
					t.Errorf("%s: the oracle decided nothing", line)
				}
			}
		}
	})
}
