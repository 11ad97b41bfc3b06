package cli

import "github.com/spf13/cobra"

// version is the release. A build may set it with -ldflags -X.
var version = "devel"

// deliveryCommands are those that turn a database into something to ship or read.
func (a *app) deliveryCommands() []*cobra.Command { return []*cobra.Command{a.exportCommand()} }
