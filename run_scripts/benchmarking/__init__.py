"""Timing codedetect beside plain stock-Trainer versions of the same systems."""
