package db

import (
	"debug/elf"
	"fmt"
	"sync"
	"time"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// toolchainInUse is the last that was seen on a device.
type toolchainInUse struct {
	// Since comes first, so that of two records the later is the greater.
	Since time.Time `json:"since"`
	Name  string    `json:"name"`
}

func toolchainKey(device string) []byte { return []byte("toolchain of " + device) }

// Use notes the toolchain with which a device is about to be used.
func (s *Store) Use(device, toolchain string) error {
	if known, err := s.Toolchain(device); err != nil || known == toolchain {
		return err
	}
	return s.update(func(tx transaction) error {
		return tx.putJSON(metaBucket, toolchainKey(device), toolchainInUse{time.Now().UTC().Truncate(time.Second), toolchain})
	})
}

// Toolchain is the one with which a device was last used, or "" if that is not known.
func (s *Store) Toolchain(device string) (name string, err error) {
	err = s.view(func(tx transaction) error {
		known, err := tx.getJSON[toolchainInUse](metaBucket, toolchainKey(device))
		if known != nil {
			name = known.Name
		}
		return err
	})
	return name, err
}

// outdated says if a device's toolchain is no longer that under which something was timed.
func (s *Store) outdated(device string, label script.Label, timedUnder string) (string, error) {
	toolchain, err := s.Toolchain(device)
	if err != nil || toolchain == "" || timedUnder == "" || toolchain == timedUnder {
		return "", err
	}
	return fmt.Sprintf("%s was timed under %s, and the device now has %s", label, timedUnder, toolchain), nil
}

// RangeStaleness says if a range's rules were made under another toolchain, or is "".
func (s *Store) RangeStaleness(r *Range) (string, error) {
	return s.outdated(r.Device, r.Label, r.Toolchain)
}

// Staleness says what has changed since an entry's winner was timed, or is "".
func (s *Store) Staleness(e *Entry, device scheduler.Device) (string, error) {
	if why, err := s.outdated(e.Device, e.Label, e.Winner.Toolchain); why != "" || err != nil {
		return why, err
	}
	if _, known := s.sound.Load(winnerID{e.ID, e.Winner.Trial}); known || e.Confirmed() {
		return "", nil
	}
	winner, err := s.Trial(e, e.Winner.Trial)
	if err != nil {
		return "", err
	}
	p, err := s.Problem(e)
	if err != nil {
		return "", err
	}
	sched, err := scheduler.New(p, device)
	if err != nil {
		return "", err
	} else if !winner.Holds(sched) {
		return fmt.Sprintf("%s was timed as an earlier autotune compiled it", e.Label), nil
	}
	s.sound.Store(winnerID{e.ID, e.Winner.Trial}, true)
	return "", nil
}

// Build identifies the running program, or is "". It need not lower a winner of its own
// to know that it holds, which would take as long as all the rest of a query.
var Build = sync.OnceValue(func() string {
	file, err := elf.Open("/proc/self/exe")
	if err != nil {
		return ""
	}
	defer file.Close()
	var id []byte
	if note := file.Section(".note.go.buildid"); note != nil {
		id, _ = note.Data()
	}
	if len(id) < 64 { // it may have been linked with none
		return ""
	}
	return fusion.HashOf(string(id)).String()[:12]
})

// Confirmed reports whether this very program has found that an entry's winner holds.
func (e *Entry) Confirmed() bool {
	return e.Winner != nil && e.Winner.Build == Build() && Build() != ""
}

type winnerID struct {
	entry uint32
	trial int
}

// Holds reports whether a trial is of the kernel that the compiler makes today.
func (t *Trial) Holds(s *scheduler.Scheduler) bool {
	c, illegal := measure.NewCandidate(s, t.Config)
	return illegal == nil && KernelHash(c.Source.Hash[:]) == t.Kernel
}
