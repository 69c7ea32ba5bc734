"""Finished runs: reading their results, estimating from them, and making several in a row."""
