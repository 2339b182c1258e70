"""Run tasks on threads, Dask-CUDA workers or a Slurm allocation, and resume them."""
