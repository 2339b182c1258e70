#!/bin/bash
# Measure how time and memory grow on one GPU node. Submit it from the root of the repository.
#     sbatch jobs/scaling-benchmark.sbatch [quick|full] [FOLDER]
#SBATCH --job-name=diabgpu-scaling
#SBATCH --nodes=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=4:00:00
#SBATCH --output=diabgpu-%j.log

python -m bench scaling --size "${1:-full}" --out "${2:-scaling-$SLURM_JOB_ID}"
