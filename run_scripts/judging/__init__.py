"""Judging a design on code that is unlike its training data."""
