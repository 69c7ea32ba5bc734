"""Checking a new machine: the arithmetic, training, resuming and a submission, with nothing to download."""
