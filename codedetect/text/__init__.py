"""Transforms of source text. Standard library only: checkpoints carry these files."""
