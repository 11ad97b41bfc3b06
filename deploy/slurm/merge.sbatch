#!/usr/bin/env bash
# The merge: merge.sbatch OUT.db SHARDS FOLDER
#SBATCH --job-name=autotune-merge
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

out=$1 count=$2 shards=$3
# Each is named, so that a shard which never ran is an error.
files=()
for ((index = 0; index < count; index++)); do
  files+=("$shards/$index-of-$count.db")
done
exec autotune db merge --db "$out" "${files[@]}"
