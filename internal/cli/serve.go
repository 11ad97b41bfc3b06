package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/measure"
)

type serveFlags struct {
	daemon.Config
	window, listen, tokenFile string
	niceness                  int
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon: a queue of jobs, and an HTTP API",
		Long: "Work through the database's queue of jobs, and answer an HTTP API on the socket FILE.sock beside it.\n" +
			"`tune` hands its job to a running daemon. Ctrl-C or SIGTERM stops it, and its jobs stay queued.",
		Example: "  autotune serve --window 22:00-06:00\n  autotune serve --listen 127.0.0.1:7878 --token-file token.txt",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), &f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.window, "window", "", "work only in these `HOURS` of the local day, such as 22:00-06:00")
	flags.IntVar(&f.IdleLimit, "idle-limit", 100, "in idle time, tune at most `N` shapes a day of those that were asked for")
	flags.BoolVar(&f.ShareCard, "share-card", false, "do not pause while another process uses the card")
	flags.IntVar(&f.niceness, "nice", 10, "the niceness `N` of jobs, from 0 to 19, so that lookups go first")
	flags.DurationVar(&f.Retry, "retry", 10*time.Second, "the `TIME` between looks at a card that is taken, or a disk that is full")
	flags.StringVar(&f.listen, "listen", "", "also answer over TCP at `HOST:PORT`, which needs a token")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `FILE` that holds the token (default: the variable AUTOTUNE_TOKEN holds it)")
	return cmd
}

func (a *app) serve(ctx context.Context, f *serveFlags) (err error) {
	if f.window != "" {
		if f.Window, err = daemon.ParseWindow(f.window); err != nil {
			return badFlag("window", err)
		}
	}
	if f.IdleLimit < 0 {
		return badFlag("idle-limit", errors.New("it must be 0 or more"))
	}
	if f.niceness < 0 || f.niceness > 19 {
		return badFlag("nice", errors.New("it must be from 0 to 19"))
	}
	if f.Retry <= 0 {
		return badFlag("retry", errNotPositive)
	}
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE) // it outlives its terminal, and whatever reads its log
	port, err := f.port()
	if err != nil {
		return err
	} else if port != nil {
		defer port.Close()
	}
	if f.Device, err = a.canonicalDevice(); err != nil {
		return err
	}
	devices, err := a.openDevices(ctx, daemon.Defaults.Options())
	if err != nil {
		return err
	}
	f.Card, f.Hire = devices[0].Limits(), func(ctx context.Context, link *os.File) error { return a.hire(ctx, link, f.Device, f.niceness) }
	if err := measure.Close(devices); err != nil {
		return err
	}
	return a.hold(f.Config, port, func(d *daemon.Daemon) error {
		if err := d.Store.Use(f.Card.Name, devices[0].Toolchain()); err != nil {
			return err
		}
		a.announce(devices[0])
		event := a.log.Info().Str("device", f.Card.Name).Str("socket", db.SocketPath(a.dbPath))
		if port != nil {
			event = event.Stringer("tcp", port.Addr())
		}
		event.Msg("serving")
		return d.Work(ctx)
	})
}

// port returns nil unless TCP was asked for.
func (f *serveFlags) port() (*daemon.Port, error) {
	if f.listen == "" && f.tokenFile != "" {
		return nil, badFlag("token-file", errors.New("it is for --listen; the socket needs none"))
	} else if f.listen == "" {
		return nil, nil
	}
	token := os.Getenv("AUTOTUNE_TOKEN")
	if f.tokenFile != "" {
		text, err := script.ReadText(f.tokenFile, 1<<20)
		if token = string(text); err != nil {
			return nil, badFlag("token-file", err)
		}
	}
	port, err := daemon.Listen(f.listen, strings.TrimSpace(token))
	if errors.Is(err, daemon.ErrWeakToken) {
		err = fmt.Errorf("it needs a token, in --token-file or AUTOTUNE_TOKEN: %w", err)
	}
	if err != nil {
		return nil, badFlag("listen", err)
	}
	return port, nil
}
