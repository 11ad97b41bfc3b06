package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/workload"
)

func registerShard(cmd *cobra.Command) {
	cmd.Flags().String("shard", "", "take part `I/N` of the workload, with I from 0; the default --db becomes autotune.shard-I-of-N.db")
}

// takeShard narrows the problems to those of --shard, if that is given, and gives the
// shard a database of its own unless --db names one. There may be none left.
func (a *app) takeShard(cmd *cobra.Command, problems []workload.Problem) ([]workload.Problem, error) {
	flag := cmd.Flag("shard")
	if !flag.Changed {
		return problems, nil
	}
	shard, err := workload.ParseShard(flag.Value.String())
	if err != nil {
		return nil, badFlag("shard", err)
	}
	if !cmd.Flag("db").Changed {
		extension := filepath.Ext(a.dbPath)
		a.dbPath = fmt.Sprintf("%s.shard-%d-of-%d%s", strings.TrimSuffix(a.dbPath, extension), shard.Index, shard.Count, extension)
	}
	own := shard.Select(problems)
	a.log.Info().Str("db", a.dbPath).Msgf("shard %d/%d has %d of %s", shard.Index, shard.Count, len(own), counted(len(problems), "problem"))
	return own, nil
}
