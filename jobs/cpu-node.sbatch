#!/bin/bash
# Train on the CPUs of one node.
#     sbatch jobs/cpu-node.sbatch ehr.parquet --out runs/ehr
#SBATCH --job-name=diabgpu-train
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --output=diabgpu-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue

diabgpu train --device cpu "$@"
