module github.com/autotune-dev/autotune

go 1.27

require (
	go.starlark.net v0.0.0-20261021141710-4f4267fb140d
	golang.org/x/text v0.45.0
)

require golang.org/x/sys v0.42.0 // indirect
