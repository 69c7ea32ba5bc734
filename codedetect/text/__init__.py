"""Transforms of source text. Standard library only: checkpoints carry these files."""

# Raise this with any change here that can move a stored model's scores. It makes older calibrations stale.
TEXT_VERSION = 2
