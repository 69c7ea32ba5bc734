"""Timing codedetect beside its rivals."""
