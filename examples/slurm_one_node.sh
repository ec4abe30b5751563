#!/bin/bash
# sbatch slurm_one_node.sh SPEC [OPTION]...
# Submit it with the environment that has ordersweep active. After a time-out, the same command resumes.
#SBATCH --job-name=ordersweep
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60

# `exec` hands the signal, a minute before the end, to the sweep, which then stores its finished trials.
exec sweeps run "$@"
