"""Unattended retraining: check the extract, measure drift, judge a challenger, keep a record."""
