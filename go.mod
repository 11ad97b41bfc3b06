module github.com/autotune-dev/autotune

go 1.27

require (
	github.com/NVIDIA/go-nvml v0.13.5-0
	github.com/ebitengine/purego v0.11.3
	github.com/google/renameio/v2 v2.0.2
	go.starlark.net v0.0.0-20261021141710-4f4267fb140d
	golang.org/x/perf v0.0.0-20260929162123-406019bb8b68
	golang.org/x/sync v0.25.0
	golang.org/x/text v0.45.0
	gorgonia.org/cu v0.9.6
)

require (
	github.com/aclements/go-moremath v0.0.0-20210112150236-f10218a38794 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	golang.org/x/sys v0.48.0 // indirect
)
