package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/autotune-dev/autotune/internal/testkit"
)

func TestTheREADMEsCommandsRun(t *testing.T) {
	readme, err := os.ReadFile(testkit.Root("README.md"))
	testkit.Must(t, err)
	var script []string
	for line := range strings.Lines(string(readme)) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), "bin/"); ok {
			script = append(script, "exec "+command)
		}
		if strings.HasSuffix(line, "&\n") { // a person takes a moment to type the next
			script = append(script, `await '"process":"serve"' status --json`)
		}
	}
	dir := t.TempDir()
	text := "[gpu] skip 'on a card they need the worker'\n" + strings.Join(script, "\n") + "\ngrep '^softmax,bf16,4096x1024,' tuned.csv\nkill -INT\nwait\n"
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "readme.txtar"), []byte(text), 0o600))
	testscript.Run(t, scripts(dir))
}
