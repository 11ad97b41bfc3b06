//go:build cuda

// Command autotune-gpu runs kernels on one card for autotune, which starts it.
// It is a process of its own so that it can be killed: one bad kernel spoils a
// CUDA context for good.
//
// Of this module it imports only wire.
package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"

	"github.com/autotune-dev/autotune/measure/wire"
)

func main() {
	ordinal, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil || len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "autotune-gpu is started by autotune; try `autotune doctor`")
		os.Exit(2)
	}
	runtime.LockOSThread() // a context belongs to a thread
	if err := serve(ordinal, os.NewFile(wire.RequestFD, "requests"), os.NewFile(wire.ResponseFD, "responses")); err != nil {
		fmt.Fprintln(os.Stderr, "autotune-gpu:", err)
		os.Exit(1)
	}
}

func serve(ordinal int, requests io.Reader, responses io.Writer) error {
	decoder, encoder := gob.NewDecoder(requests), gob.NewEncoder(responses)
	c, description, failure := openCard(ordinal)
	if err := encoder.Encode(wire.Hello{Version: wire.Version, Err: wireError(failure), Card: description}); err != nil || failure != nil {
		return err
	}
	for {
		var request wire.Request
		if err := decoder.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := encoder.Encode(c.answer(request)); err != nil {
			return err
		}
	}
}
