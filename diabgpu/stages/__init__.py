"""The pipeline's stages: clean, select, enrich, cluster, resample, classify, decide."""
