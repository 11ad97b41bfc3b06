#!/usr/bin/env bash
# Submits an array that tunes a workload in shards, and a job that then merges them.
# It prints the ids of both. SBATCH_PARTITION, SBATCH_ACCOUNT and the like apply to both.
set -euo pipefail

if (($# < 3)) || [[ ! $2 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 WORKLOAD SHARDS OUT.db [FLAG OF TUNE]..." >&2
  exit 2
fi
workload=$1 count=$2 out=$3
shift 3
here=$(dirname "$(readlink -f "$0")") shards=$out.shards

# A mistake shows now, and not after a wait in the queue.
autotune tune "$workload" "$@" --list >/dev/null
mkdir -p "$shards"

array=$(sbatch --parsable --array="0-$((count - 1))" --output="$shards/%a-of-$count.log" \
  "$here/tune.sbatch" "$workload" "$count" "$shards" "$@")
array=${array%%;*}
# However the shards end, what they stored is worth having.
merge=$(sbatch --parsable --dependency="afterany:$array" --output="$shards/merge.log" \
  "$here/merge.sbatch" "$out" "$count" "$shards")
echo "$array ${merge%%;*}"
