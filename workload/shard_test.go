package workload_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/workload"
)

func labels(problems []workload.Problem) (all []string) {
	for _, p := range problems {
		all = append(all, p.Label.String())
	}
	slices.Sort(all)
	return all
}

func problemOf(t *testing.T, line string) workload.Problem {
	t.Helper()
	p, err := workload.NewProblem(testkit.Spec(line))
	testkit.Must(t, err)
	return p
}

func TestShardsDivideAWorkloadEvenlyInAnyOrder(t *testing.T) {
	for _, file := range []string{"examples/grid.csv", "examples/workloads/models.csv", "examples/workloads/awkward.csv"} {
		problems, err := workload.Read(testkit.Root(file))
		testkit.Must(t, err)
		shuffled := slices.Clone(problems)
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		var total, dearest int64
		for _, p := range problems {
			total, dearest = total+p.Cost(), max(dearest, p.Cost())
		}
		for _, count := range []int{1, 2, 3, 7, 8, 16, len(problems), len(problems) + 5} {
			var union []workload.Problem
			for index := range count {
				shard := workload.Shard{Index: index, Count: count}
				own, cost := shard.Select(problems), int64(0)
				for _, p := range own {
					cost += p.Cost()
				}
				if union = append(union, own...); cost > total/int64(count)+dearest || len(own) == 0 && index < len(problems) {
					t.Errorf("%s: %v has %d problems that cost %d, of %d", file, shard, len(own), cost, total)
				}
				if !slices.Equal(labels(own), labels(shard.Select(shuffled))) {
					t.Errorf("%s: %v depends on the order of the rows", file, shard)
				}
			}
			if !slices.Equal(labels(union), labels(problems)) {
				t.Errorf("%s: %d shards do not have each problem once", file, count)
			}
		}
	}
}

func TestShardsKeepRelativesTogether(t *testing.T) {
	var problems []workload.Problem
	for rows := 2; rows < 6; rows++ {
		for _, family := range []string{"sum f32 %dx64", "softmax f32 %dx64", "sum bf16 %dx64", "softmax bf16 %dx64", "sum f32 %dx512", "softmax f32 %dx512", "sum bf16 %dx512", "softmax bf16 %dx512"} {
			problems = append(problems, problemOf(t, fmt.Sprintf(family, rows)))
		}
	}
	for count, shared := range map[int]func(workload.Problem) string{
		2: func(p workload.Problem) string { return p.Label.Op },
		4: func(p workload.Problem) string { return p.Label.Op + p.Label.DType },
		8: func(p workload.Problem) string { return fmt.Sprint(p.Label.Op, p.Label.DType, p.Shape[1]) },
	} {
		for index := range count {
			own := workload.Shard{Index: index, Count: count}.Select(problems)
			if slices.ContainsFunc(own, func(p workload.Problem) bool { return shared(p) != shared(own[0]) }) {
				t.Errorf("shard %d/%d mixes %q", index, count, labels(own))
			}
		}
	}
}

func TestARangeOrALargeShapeCountsForSeveral(t *testing.T) {
	for _, dear := range []string{"sum f32 1..16384x4096", "sum f32 1048576x2048"} {
		problems := []workload.Problem{problemOf(t, dear)}
		for rows := range 8 {
			problems = append(problems, problemOf(t, fmt.Sprintf("sum f32 %dx64", 2+rows)))
		}
		if got := labels(workload.Shard{Index: 1, Count: 2}.Select(problems)); !slices.Equal(got, []string{dear}) {
			t.Errorf("got %q, want %s alone", got, dear)
		}
	}
}
