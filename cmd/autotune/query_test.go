package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/scheduler"
)

// BenchmarkQuery times whole processes on a million trials: 200 for each of
// 5,000 shapes of one fusion.
func BenchmarkQuery(b *testing.B) {
	dir := b.TempDir()
	binary, path := filepath.Join(dir, "autotune"), filepath.Join(dir, "large.db")
	b.Setenv("CGO_ENABLED", "0") // as make builds it
	testkit.Must(b, exec.Command("go", "build", "-o", binary, ".").Run())
	testkit.Must(b, exec.Command(binary, "tune", "--db", path, "--device=sim:h100", "--op=sum", "--dtype=f32", "--shape=8", "--trials=1").Run())
	store, err := db.Open(path)
	testkit.Must(b, err)
	real, err := store.Entries(scheduler.H100.Name)
	testkit.Must(b, err)
	like := real[0].Winner // the made-up winners pass for that program's
	for width := 512; width <= 20*512; width += 512 {
		ranked := tuned.New(b, scheduler.H100).Ranked(fmt.Sprintf("rms_norm bf16 4096x%d", width))
		for rows := 64; rows <= 250*64; rows += 64 {
			e, err := store.Enter(scheduler.H100, testkit.Program(b, fmt.Sprintf("rms_norm bf16 %dx%d", rows, width)), "")
			testkit.Must(b, err)
			trials := make([]db.Trial, 200)
			for i := range trials {
				trials[i] = tuned.Timed(ranked[i], float64(100+i))
				trials[i].Toolchain = like.Toolchain
				e.Add(&trials[i])
			}
			e.Winner = &db.Winner{Tuned: trials[0].Tuned(), Trial: 1, Toolchain: like.Toolchain, Build: like.Build}
			testkit.Must(b, store.Save(*e, trials...))
		}
	}
	testkit.Must(b, store.Close())
	for match, shape := range map[string]string{"exact": "8192x4096", "predicted": "5000x4352", "default": "64x131072"} {
		b.Run(match, func(b *testing.B) {
			for b.Loop() {
				out, err := exec.Command(binary, "query", "--db", path, "--op", "rms_norm", "--dtype", "bf16", "--shape", shape, "--json").Output()
				if err != nil || !strings.Contains(string(out), fmt.Sprintf(`"match":%q`, match)) {
					b.Fatalf("%s (%v)", out, err)
				}
			}
		})
	}
}
