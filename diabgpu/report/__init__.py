"""Draw what a run folder holds."""
