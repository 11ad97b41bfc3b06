package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/tuner"
)

// hold has the database for as long as f runs, and answers its readers meanwhile.
func (a *app) hold(config daemon.Config, port *daemon.Port, f func(*daemon.Daemon) error) (err error) {
	if config.Store, err = db.Open(a.dbPath); err != nil {
		if _, badPath := errors.AsType[*fs.PathError](err); badPath {
			return badFlag("db", err)
		}
		return fmt.Errorf("--db: %w", err)
	}
	defer func() { err = errors.Join(err, config.Store.Close()) }()
	config.Version, config.Log = version, a.log
	d, err := daemon.New(config)
	if err != nil {
		return err
	}
	socket, err := config.Store.Listen()
	if err != nil && config.Hire != nil {
		return err
	} else if err != nil {
		a.log.Warn().Err(err).Msg("other commands cannot read the database until this one ends")
	}
	stop := d.Serve(socket, port)
	defer func() { err = errors.Join(err, stop()) }()
	debug.SetGCPercent(tuner.GCPercent)
	return f(d)
}

// holdWithCards is hold for a command that works on the cards by itself.
func (a *app) holdWithCards(ctx context.Context, options gpu.Options, f func(*daemon.Daemon, []measure.Device) error) (err error) {
	devices, err := a.openDevices(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, measure.Close(devices)) }()
	if options.Warm && !isWarm(devices[0].Limits()) {
		return daemon.ErrColdOnly
	}
	return a.hold(daemon.Config{Card: devices[0].Limits()}, nil, func(d *daemon.Daemon) error {
		a.announce(devices[0])
		return f(d, devices)
	})
}
