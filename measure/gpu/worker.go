package gpu

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/wire"
)

const workerName = "autotune-gpu"

// FindWorker looks for the worker: at AUTOTUNE_WORKER, beside this program, then on PATH.
func FindWorker() (string, error) {
	if path := os.Getenv("AUTOTUNE_WORKER"); path != "" {
		found, err := exec.LookPath(path)
		if err != nil {
			return "", fmt.Errorf("AUTOTUNE_WORKER: %w", err)
		}
		return found, nil
	}
	self, _ := os.Executable() // without it, there is still PATH
	for _, path := range []string{filepath.Join(filepath.Dir(self), workerName), workerName} {
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
	}
	return "", errors.New(workerName + " was not found beside autotune or on PATH: run `make build` with gcc installed and CUDA_HOME set to a CUDA toolkit")
}

var (
	errHung = errors.New("the card did not answer in time")
	errDied = errors.New("the GPU worker died")
)

// worker is a running autotune-gpu, with what is allocated in it.
type worker struct {
	process             *exec.Cmd
	output              bytes.Buffer // to be read only after it has ended
	requests, responses *os.File
	encoder             *gob.Encoder
	decoder             *gob.Decoder
	card                wire.Card
	dead                bool

	handles wire.Handle
	modules []module // the latest used last
}

type module struct {
	binary *nvrtc.Binary
	handle wire.Handle
}

func startWorker(ctx context.Context, path string, ordinal int) (*worker, error) {
	const patience = time.Minute // a driver that is not kept loaded starts slowly
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	responses, theirResponses, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, theirRequests.Close(), requests.Close())
	}
	w := &worker{requests: requests, responses: responses, encoder: gob.NewEncoder(requests), decoder: gob.NewDecoder(responses)}
	w.process = exec.Command(path, strconv.Itoa(ordinal))
	w.process.ExtraFiles = []*os.File{theirRequests, theirResponses}
	w.process.Stdout, w.process.Stderr, w.process.WaitDelay = &w.output, &w.output, time.Second
	// It dies with this process, even inside a hung kernel, and not at Ctrl-C,
	// which would look like a candidate's fault.
	w.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if err := errors.Join(w.process.Start(), theirRequests.Close(), theirResponses.Close()); err != nil {
		return nil, errors.Join(err, requests.Close(), responses.Close())
	}
	var hello wire.Hello
	switch err = w.await(ctx, patience, func() error { return w.decoder.Decode(&hello) }); {
	case err != nil:
	case hello.Version != wire.Version:
		err = fmt.Errorf("%s is from another release of autotune: build both again", path)
	case hello.Err != nil:
		err = hello.Err
	default:
		w.card = hello.Card
		return w, nil
	}
	w.stop()
	return nil, fmt.Errorf("cannot use card %d: %w", ordinal, err)
}

// await talks to the worker, and kills it if that fails or takes too long.
func (w *worker) await(ctx context.Context, patience time.Duration, talk func() error) error {
	timed, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("%w (%s)", errHung, patience.Round(time.Millisecond)))
	defer cancel()
	spare := context.AfterFunc(timed, func() { _ = w.responses.Close(); _ = w.process.Process.Kill() })
	err := talk()
	if spared := spare(); err == nil && spared {
		return nil
	}
	cause := context.Cause(timed)
	if w.stop(); cause != nil {
		return cause
	}
	words, _, _ := strings.Cut(strings.TrimSpace(w.output.String()), "\n")
	return fmt.Errorf("%w (%s) %s", errDied, w.process.ProcessState, words)
}

// call sends one request. After any error the worker is dead: its context may be spoilt.
func (w *worker) call(ctx context.Context, patience time.Duration, steps ...wire.Step) (wire.Response, error) {
	var response wire.Response
	err := w.await(ctx, patience, func() error {
		if err := w.encoder.Encode(wire.Request{Steps: steps}); err != nil {
			return err
		}
		return w.decoder.Decode(&response)
	})
	if err == nil && response.Err != nil {
		w.stop()
		err = response.Err
	}
	return response, err
}

// stop ends the process. The driver then frees all that it held.
func (w *worker) stop() {
	if w.dead {
		return
	}
	w.dead = true
	_, _ = w.requests.Close(), w.responses.Close()
	// With its pipes shut it exits by itself, which lets a profiler write its report.
	impatient := time.AfterFunc(2*time.Second, func() { _ = w.process.Process.Kill() })
	defer impatient.Stop()
	_ = w.process.Wait()
}
