package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/tuner"
)

// handCommand is what a daemon starts for each job. Its standard input is the link.
func (a *app) handCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hand", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			link, err := net.FileConn(os.Stdin)
			if err != nil {
				return fmt.Errorf("this command is for `autotune serve` to start: %w", err)
			}
			debug.SetGCPercent(tuner.GCPercent)
			return daemon.Hand{Open: a.openDevices, Log: a.log}.Work(cmd.Context(), link)
		},
	}
}

// hire runs the very program that this process is, even if its file has been replaced.
func (a *app) hire(ctx context.Context, link *os.File, device string, niceness int) error {
	hand := exec.CommandContext(ctx, "/proc/self/exe", "hand", "--device", device, fmt.Sprint("--json=", a.json), fmt.Sprint("--verbose=", a.verbose))
	hand.Args[0], hand.Stdin, hand.Stderr = os.Args[0], link, os.Stderr
	// It dies with this process, and hears of Ctrl-C only from here.
	hand.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	hand.Cancel, hand.WaitDelay = func() error { return hand.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := hand.Start(); err != nil {
		return err
	}
	// A priority is a thread's, and the group's reaches them all. That fails if it is lower already.
	if niceness > 0 {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, hand.Process.Pid, niceness)
	}
	if err := hand.Wait(); err != nil {
		return fmt.Errorf("the job's process died: %w", err)
	}
	return nil
}
