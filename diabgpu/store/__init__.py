"""What is kept on disk: models, run folders and registries."""
