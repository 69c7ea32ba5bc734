"""Labelled tables of source files, from the history of git repositories."""
