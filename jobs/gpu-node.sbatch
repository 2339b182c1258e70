#!/bin/bash
# Train on one node with a Dask-CUDA worker for each of its GPUs.
#     sbatch jobs/gpu-node.sbatch ehr.parquet --out runs/ehr
#SBATCH --job-name=diabgpu-train
#SBATCH --nodes=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=1:00:00
#SBATCH --output=diabgpu-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue

diabgpu train --device gpu "$@"
