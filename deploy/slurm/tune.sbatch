#!/usr/bin/env bash
# One shard: tune.sbatch WORKLOAD SHARDS FOLDER [FLAG OF TUNE]...
# The same command carries on from the shard's file, so any interruption ends in a requeue.
#SBATCH --job-name=autotune
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -u

workload=$1 count=$2 shards=$3
shift 3
index=$SLURM_ARRAY_TASK_ID restarts=${SLURM_RESTART_COUNT:-0}
most_restarts=${AUTOTUNE_RESTARTS:-5}
echo "shard $index/$count on $(hostname), after $restarts restarts"

# With cuda, a node whose card is missing fails rather than simulates.
autotune tune "$workload" --device cuda "$@" --shard "$index/$count" --db "$shards/$index-of-$count.db" &
tuner=$! out_of_time=false
trap 'out_of_time=true; kill -TERM $tuner' USR1
wait $tuner
status=$?
if $out_of_time; then # the signal ended the wait, and not the tuner
  wait $tuner
  status=$?
fi

# Slurm requeues after a node's failure or preemption, but not when only the tuner is killed.
if ((status != 0 && restarts < most_restarts)) && { $out_of_time || ((status > 128)); }; then
  echo "autotune ended with status $status: requeueing"
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_$index"
fi
exit $status
