#!/bin/bash
# sbatch slurm_several_nodes.sh SPEC [OPTION]...
# Submit it with the environment that has ordersweep active. All nodes must see that environment and your home folder.
#SBATCH --job-name=ordersweep
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60
set -euo pipefail

# Other users can reach these nodes, so Ray asks for a token. It has those from version 2.52.
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
ray get-auth-token --generate >/dev/null

port=$((20000 + SLURM_JOB_ID % 10000))
head=$(hostname):$port
# Left alone, Ray counts the whole machine's CPUs and memory.
bytes=$((SLURM_MEM_PER_NODE * 2 ** 20))
share=(--num-cpus="$SLURM_CPUS_PER_TASK" --object-store-memory=$((bytes * 3 / 10)) --memory=$((bytes * 7 / 10)) --block)

ray start --head --port="$port" --include-dashboard=false "${share[@]}" &
server=$!
trap 'kill $(jobs -p); wait' EXIT # not every Slurm finds and ends what a job leaves running
until (: </dev/tcp/"${head/://}") 2>/dev/null; do
    kill -0 $server
    sleep 1
done
if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes=$others --ntasks=$others --exclude="$SLURMD_NODENAME" ray start --address="$head" "${share[@]}" &
fi

# The sweep uses each node as it joins. A minute before the end it gets the signal, and stores its finished trials.
sweeps run "$@" --address "$head" &
sweep=$!
trap 'kill $sweep; wait $sweep' TERM
wait $sweep
