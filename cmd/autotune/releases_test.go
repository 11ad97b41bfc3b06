package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/autotune-dev/autotune/internal/testkit"
)

func TestReleases(t *testing.T) {
	if os.Getenv("AUTOTUNE_ARCHIVE") == "" {
		t.Skip("`make distcheck` runs this, since it builds everything again")
	}
	version, err := exec.Command("git", "describe", "--tags", "--always", "--dirty").Output()
	testkit.Must(t, err)
	testscript.Run(t, testscript.Params{Dir: "testdata/releases", Setup: func(env *testscript.Env) error {
		// The clone is built with the user's own Go settings and caches.
		env.Vars = append(os.Environ(), "WORK="+env.WorkDir, "TMPDIR="+env.Getenv("TMPDIR"), "MAKEFLAGS=",
			"CHECKOUT="+testkit.Root(""), "CHECKOUT_VERSION="+regexp.QuoteMeta(strings.TrimSpace(string(version))))
		return nil
	}})
}
