"""Compute metrics.json and the aggregate table behind each figure of a report."""
