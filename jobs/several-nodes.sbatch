#!/bin/bash
# Train on several nodes. diabgpu starts the scheduler and each node's workers itself: no srun.
# --out must be on storage that the nodes share.
#     sbatch jobs/several-nodes.sbatch ehr.parquet --out runs/ehr
#SBATCH --job-name=diabgpu-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=1:00:00
#SBATCH --output=diabgpu-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue

diabgpu train --device gpu "$@"
