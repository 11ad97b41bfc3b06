// Command autotune finds the fastest GPU kernel for a reduction or a normalization.
package main

import (
	"os"

	"github.com/autotune-dev/autotune/internal/cli"
)

func main() { os.Exit(cli.Main()) }
