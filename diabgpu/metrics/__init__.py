"""Performance, calibration, thresholds and comparisons, from scores and labels."""
