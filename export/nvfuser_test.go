package export_test

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/scheduler"
)

func TestParametersUnderNVFusersNames(t *testing.T) {
	const cluster = `"vector_width":8,"threads_reduction":128,"blocks_reduction":4,"persistent_kernel":true,"cluster_reduction":true`
	for _, c := range []struct {
		problem string
		configs []string // the fastest first
		want    string
	}{{
		"sum f32 100x8192", []string{`"vector_width":4,"threads_reduction":64,"unroll_reduction":2,"threads_iter_dom":4`},
		`"fastest_dim":true "vectorize_inner_reduction":true "unroll_factor_inner_reduction":4 "unroll_factor_top_of_vectorization":2
		"block_dim_inner_reduction":"block_x" "grid_dim_inner_reduction":"serial" "multiple_reds_per_blk":true "block_dim_iter_dom":"block_y"
		"lparams":{"bdimx":64,"bdimy":4,"bdimz":1,"gdimx":25,"gdimy":1,"gdimz":1} "maxrregcount":255 "winner":true`,
	}, {
		"sum f32 8192x256 0", []string{`"vector_width":4,"threads_reduction":16,"unroll_reduction":8,"blocks_reduction":2,"threads_iter_dom":8`},
		`"fastest_dim":false "vectorize_inner_reduction":false "unroll_factor_inner_reduction":8 "vectorize_iter_dom":true "unroll_factor_iter_dom":4
		"block_dim_inner_reduction":"block_y" "cross_grid_inner_reduction":true "grid_dim_inner_reduction":"grid_y" "cross_block_outer_reduction":false
		"lparams":{"bdimx":8,"bdimy":16,"bdimz":1,"gdimx":8,"gdimy":2,"gdimz":1}`,
	}, {
		"sum f32 64x10x256 0+2",
		[]string{`"vector_width":4,"threads_reduction":128,"unroll_reduction":4,"schedule_3d":true,"threads_outer_reduction":2,"unroll_outer_reduction":4`},
		`"schedule_3d":true "block_dim_outer_reduction":"block_z" "unroll_factor_outer_reduction":4 "unroll_factor_top_of_vectorization":1
		"lparams":{"bdimx":64,"bdimy":1,"bdimz":2,"gdimx":10,"gdimy":1,"gdimz":1}`,
	}, {
		"rms_norm bf16 64x4096", []string{cluster, `"vector_width":8,"threads_reduction":128,"unroll_reduction":4,"persistent_kernel":true`},
		`"persistent_kernel":true "batches_per_block_inner_reduction":4 "unroll_factor_top_of_vectorization":1 "time_us":11 "winner":false cluster`,
	}, {
		"rms_norm bf16 64x4096", []string{cluster}, `"axes":"1","reason":"nvFuser's reduction","winner":false`,
	}} {
		d := tuned.New(t, scheduler.H100)
		var trials []db.Trial
		for i, config := range c.configs {
			trials = append(trials, tuned.Timed(testkit.Config(t, "{"+config+"}"), float64(10+i)))
		}
		d.Add(c.problem, "", trials...)
		var file bytes.Buffer
		testkit.Must(t, export.Table{Selection: d.Selection()}.WriteNVFuser(&file))
		compact, err := json.Marshal(jsontext.Value(file.Bytes()))
		testkit.Must(t, err)
		for want := range strings.FieldsSeq(c.want + ` "timing":"simulated"`) {
			if !bytes.Contains(compact, []byte(want)) {
				t.Errorf("%s lacks %s:\n%s", c.problem, want, compact)
			}
		}
	}
}
