// Package cli is the autotune command: flags in, tables and JSON out. Results
// go to standard output, and progress and logs to standard error.
//
// It may import any package of this module.
package cli

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion/script"
)

// The exit statuses other than 0.
const (
	exitFailed   = 1
	exitBadInput = 2
)

// badInput marks an error that the user can mend by changing the command or a file.
type badInput struct{ error }

func (b badInput) Unwrap() error { return b.error }

// badFlag blames a flag.
func badFlag(name string, err error) error { return badInput{fmt.Errorf("--%s: %w", name, err)} }

// app is what every command shares.
type app struct {
	dbPath, device string
	json, verbose  bool
	stdout         io.Writer
	stderr         logStream
	log            zerolog.Logger
}

// Main runs the command line, and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	a := &app{stdout: os.Stdout}
	root := &cobra.Command{
		Use:           "autotune",
		Short:         "Find the fastest GPU kernel for a reduction or a normalization",
		Example:       "  autotune tune --op rms_norm --dtype bf16 --shape 8192x4096\n  autotune query --op rms_norm --dtype bf16 --shape 8192x4096",
		Version:       version,
		SilenceErrors: true, SilenceUsage: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.dbPath, "db", cmp.Or(os.Getenv("AUTOTUNE_DB"), "autotune.db"), "the database `FILE`; AUTOTUNE_DB sets the default")
	flags.StringVar(&a.device, "device", "auto", "auto, cuda[:N[,N...]], sim:h100, sim:a100, or a device's `NAME` in the database")
	flags.BoolVar(&a.json, "json", false, "print results and logs as JSON")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "log every trial")
	root.AddCommand(a.tuneCommand(), a.queryCommand(), a.spaceCommand(), a.lowerCommand(), a.runCommand(), a.validateCommand(), a.replayCommand(), a.doctorCommand())
	root.AddCommand(a.exportCommand(), a.reportCommand(), a.serveCommand(), a.statusCommand(), a.cancelCommand(), a.handCommand(), a.dbCommand())

	// An error from before this point is cobra's, about the command line.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) {
		started = true
		a.startLog()
	}
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	err = blame(err)
	fmt.Fprintln(os.Stderr, "autotune:", oneLine(err.Error()))
	if _, bad := errors.AsType[badInput](err); bad || !started || errors.Is(err, db.ErrUnusable) {
		return exitBadInput
	}
	return exitFailed
}

// blame marks the other packages' errors that are about the user's input.
func blame(err error) error {
	if _, marked := errors.AsType[badInput](err); marked {
		return err
	}
	if bad, ok := errors.AsType[*script.FieldError](err); ok {
		return badFlag(string(bad.Field), bad.Err)
	}
	if _, refused := errors.AsType[*export.Refusal](err); refused {
		return badInput{err}
	}
	switch refusal, _ := errors.AsType[*daemon.Error](err); {
	case refusal == nil:
	case refusal.Status == http.StatusBadRequest && refusal.Field != "":
		return badInput{fmt.Errorf("--%w", err)}
	case refusal.Status == http.StatusNotFound, refusal.Status == http.StatusRequestEntityTooLarge:
		return badInput{err}
	}
	return err
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(text), "\n\n", ". ")), " ")
}

func interactive() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

func (a *app) startLog() {
	var w io.Writer = &a.stderr
	if !a.json {
		w = zerolog.ConsoleWriter{Out: w, NoColor: !interactive(), TimeFormat: time.TimeOnly}
	}
	a.log = zerolog.New(zerolog.SyncWriter(w)).With().Timestamp().Logger().Level(zerolog.InfoLevel)
	if a.verbose {
		a.log = a.log.Level(zerolog.DebugLevel)
	}
}

// printJSON prints a value on one line.
func printJSON[T any](w io.Writer, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(data, '\n'))
	}
	return err
}
