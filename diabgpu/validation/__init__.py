"""Fit every candidate on the same folds, choose by CV alone, and score the test rows."""
