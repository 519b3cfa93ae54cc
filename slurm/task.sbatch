#!/bin/bash
# Runs one emocause command, and requeues it near the time limit or on pre-emption.
# The command saves its work on SIGTERM and carries on when it is run again.
#
#   sbatch --array=0-7 task.sbatch extract-features --modality video --shard TASK/8
#
# TASK/N becomes this array task's shard. N is written out, since a partial array (--array=3,7) has another size.
#SBATCH --nodes=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -u
max_requeues=${EMOCAUSE_MAX_REQUEUES:-20}

# Requeueing $SLURM_JOB_ID could requeue the whole array.
job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}}
job=${job:-$SLURM_JOB_ID}

command=()
for word in "$@"; do
    [[ $word =~ ^TASK/[0-9]+$ ]] && word=${SLURM_ARRAY_TASK_ID}/${word#TASK/}
    command+=("$word")
done

# The command runs in the background, because bash answers no signal while it runs one in the foreground.
"${command[@]}" &
child=$!
signalled=0
trap 'signalled=1; kill -TERM "$child" 2>/dev/null' USR1 TERM

# Slurm announces a pre-emption's grace time to job steps alone, not to this script. So an idle step listens for it.
# The command is no step itself: srun answers SIGTERM by killing its task, which would leave no time to save.
{
    srun --job-name=await-preemption --nodes=1 --ntasks=1 --mpi=none sleep 365d
    (($? == 143)) && kill -USR1 $$
} &>/dev/null &

while kill -0 "$child" 2>/dev/null; do wait "$child"; done  # a trapped signal ends a wait early
wait "$child"
status=$?
trap '' USR1 TERM  # Slurm may still be signalling every process of the job, and the next commands must survive that

# After scancel the job is no longer RUNNING, and must stay cancelled. Nor is it after a pre-emption with no grace
# time, but then it has a time of pre-emption.
should_run_again() {
    local state preempted
    read -r state preempted < <(squeue --noheader --jobs "$job" --Format State,PreemptTime)
    [[ $state == RUNNING || $preempted =~ [0-9] ]]
}

# 143 means stopped by the signal. But bash can lose the status of a child that ends while a trap is running.
((signalled && status != 0)) && status=143
if ((status == 143 && ${SLURM_RESTART_COUNT:-0} < max_requeues)) && should_run_again; then
    echo "Requeueing $job"
    scontrol requeue "$job"
fi
exit "$status"
