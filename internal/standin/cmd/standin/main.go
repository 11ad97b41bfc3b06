// Command standin runs a command against the stand-in driver, and fails if that
// broke one of the driver's rules.
//
//	standin SHIM_DIR COMMAND [ARGUMENT...]
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/measure/nvrtc"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: standin SHIM_DIR COMMAND [ARGUMENT...]")
	}
	programs, err := nvrtc.OpenCache()
	if err != nil {
		return err
	}
	shim, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	socket := filepath.Join(os.TempDir(), fmt.Sprintf("autotune-standin-%d", os.Getpid()))
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	server := &standin.Server{Cards: 2, Programs: programs}
	go server.Serve(listener)
	command := exec.Command(args[1], args[2:]...)
	command.Env = append(os.Environ(), "AUTOTUNE_STANDIN="+socket, "LD_LIBRARY_PATH="+shim+":"+os.Getenv("LD_LIBRARY_PATH"))
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := command.Run(); len(server.Broken()) == 0 {
		return err
	}
	return errors.New("rules were broken:\n" + strings.Join(server.Broken(), "\n"))
}
