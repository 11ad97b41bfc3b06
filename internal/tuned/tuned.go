// Package tuned makes databases for the tests of what reads them.
//
// Only tests import it.
package tuned

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// Database has made-up times of real configurations, so a test chooses its winners.
type Database struct {
	*db.Store
	Device scheduler.Device
	// Now is when the next trial is taken.
	Now time.Time
	t   testing.TB
}

// New makes an empty database that lasts as long as the test.
func New(t testing.TB, device scheduler.Device) *Database {
	t.Helper()
	store, err := db.Open(filepath.Join(t.TempDir(), "test.db"))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, store.Close()) })
	return &Database{store, device, time.Date(2027, 1, 1, 22, 0, 0, 0, time.UTC), t}
}

// Program loads a problem in the form that [testkit.Spec] reads, whose arguments
// may also be an input's strides, and the word "invariant".
func Program(t testing.TB, line string) *script.Program {
	t.Helper()
	spec := testkit.Spec(line)
	spec.Args = slices.DeleteFunc(spec.Args, func(arg string) bool {
		if strings.Contains(arg, ",") {
			spec.Strides = append(spec.Strides, arg)
			return true
		}
		spec.BatchInvariant = spec.BatchInvariant || arg == "invariant"
		return arg == "invariant"
	})
	program, err := spec.Load()
	testkit.Must(t, err)
	return program
}

// Ranked is a problem's space, the default rule's choice first.
func (d *Database) Ranked(line string) (configs []scheduler.Config) {
	d.t.Helper()
	s, err := scheduler.New(Program(d.t, line).Problem, d.Device)
	testkit.Must(d.t, err)
	space := s.Space()
	for _, i := range heuristics.Rank(s, space) {
		configs = append(configs, space[i])
	}
	return configs
}

// Timed is a trial that passed.
func Timed(c scheduler.Config, micros float64) db.Trial {
	return db.Trial{Config: c, Micros: micros, Lo: 0.99 * micros, Hi: 1.01 * micros}
}

// Add stores trials of a problem in the form that [Program] reads. The
// problem's first stands for the default rule's, and its fastest wins.
func (d *Database) Add(line, name string, trials ...db.Trial) *db.Entry {
	d.t.Helper()
	return d.AddProgram(Program(d.t, line), name, trials...)
}

// AddProgram is [Database.Add] for a problem that is loaded.
func (d *Database) AddProgram(program *script.Program, name string, trials ...db.Trial) *db.Entry {
	d.t.Helper()
	s, err := scheduler.New(program.Problem, d.Device)
	testkit.Must(d.t, err)
	e, err := d.Enter(d.Device, program, name)
	testkit.Must(d.t, err)
	for i := range trials {
		t := &trials[i]
		candidate, err := measure.NewCandidate(s, t.Config)
		testkit.Must(d.t, err)
		d.Now = d.Now.Add(time.Second)
		t.Kernel, t.Toolchain, t.When = db.KernelHash(candidate.Source.Hash[:]), "test", d.Now
		if e.Add(t); t.Status != measure.OK {
			continue
		}
		if e.Winner == nil {
			e.Winner = &db.Winner{Toolchain: t.Toolchain, DefaultMicros: t.Micros}
		}
		if e.Winner.Trial == 0 || t.Micros < e.Winner.Micros {
			e.Winner.Tuned, e.Winner.Trial = t.Tuned(), t.Number
		}
	}
	testkit.Must(d.t, d.Save(*e, trials...))
	return e
}

// Tune makes a winner of the most promising configuration that is wanted, or of
// the default if wanted is nil.
func (d *Database) Tune(line, name string, wanted func(scheduler.Config) bool) *db.Entry {
	d.t.Helper()
	for _, c := range d.Ranked(line) {
		if wanted == nil || wanted(c) {
			return d.Add(line, name, Timed(c, 10))
		}
	}
	d.t.Fatalf("%s has no such configuration", line)
	return nil
}

// Selection is everything in the database.
func (d *Database) Selection() *export.Selection {
	d.t.Helper()
	s, err := export.Select(d.Store, d.Device, export.Filter{})
	testkit.Must(d.t, err)
	s.Version = "v0.0.0-test"
	return s
}
