package daemon

import (
	"archive/zip"
	"bufio"
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/report"
)

// selection reads the last of a request's parameters.
func (d *Daemon) selection(w http.ResponseWriter, p *parameters, written *answer.Filter) (*export.Selection, error) {
	written.Ops, written.DTypes = p.list("op"), p.list("dtype")
	name := cmp.Or(p.text("device"), answer.Auto)
	filter, err := written.Parse()
	if err := cmp.Or(p.done(), err); err != nil {
		return nil, err
	}
	device, err := answer.Device(d.Store, name)
	if err != nil {
		return nil, err
	}
	s, err := answer.Select(d.Store, device, filter, d.Version)
	if err != nil {
		return nil, err
	}
	if s.Stale != "" {
		w.Header().Set("Autotune-Stale", "true")
	}
	return s, nil
}

// stream breaks the connection if write fails, so that half a file is not taken for the whole.
func (d *Daemon) stream(w http.ResponseWriter, mediaType string, write func(io.Writer) error) error {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	buffer := bufio.NewWriterSize(w, 64<<10)
	if err := cmp.Or(write(buffer), buffer.Flush()); err != nil {
		d.Log.Warn().Err(err).Msg("a download was cut short")
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (d *Daemon) getExport(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	e := answer.Export{Format: cmp.Or(p.text("format"), "json"), All: p.flag("all"), Without: p.list("without"), BatchInvariant: p.flag("batch_invariant")}
	format, err := e.Check()
	if err != nil {
		return err
	}
	s, err := d.selection(w, p, &e.Filter)
	if err != nil {
		return err
	}
	if format.File != nil {
		table, err := e.Table(s)
		if err != nil {
			return err
		}
		return d.stream(w, format.MediaType, func(w io.Writer) error { return format.File(table, w) })
	}
	library, err := e.Library(s)
	if err != nil {
		return err
	}
	folder, err := format.Folder(library)
	if err != nil {
		return err
	}
	return d.stream(w, "application/zip", func(w io.Writer) error { return writeZip(w, folder) })
}

func writeZip(w io.Writer, folder export.Folder) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(folder)) {
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write(folder[name])
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func (d *Daemon) getReport(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	limit := p.count("limit", report.DefaultLimit)
	s, err := d.selection(w, p, new(answer.Filter))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	return d.stream(w, "text/html; charset=utf-8", func(w io.Writer) error { return report.Write(w, s, limit) })
}
