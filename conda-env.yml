# diabgpu with RAPIDS, for NVIDIA GPUs on Linux. From this folder:
#
#     conda env create -f conda-env.yml && conda activate diabgpu && diabgpu doctor
#
# It follows the RAPIDS 26.10 packages' own requirements, but it has not been solved or run: the
# project is developed without a GPU and without the rapidsai channel. For a CUDA 12 driver, set
# cuda-version>=12.2,<13. On a login node, which has no driver, set CONDA_OVERRIDE_CUDA=13.0 first.
name: diabgpu
channels:
  - rapidsai
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - cuda-version>=13.0,<14
  - cudf=26.10
  - cuml=26.10
  - dask-cuda=26.10
  - cupy>=14,!=14.1.0
  - py-xgboost=*=cuda*
  - scikit-learn>=1.8,<1.10
  - pip
  - pip:
      # pip adds the remaining libraries, which have no GPU build.
      - .
