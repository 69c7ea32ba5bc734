"""The Trainer subclasses. `base.py` and the two files that it builds on hold all that they share."""
