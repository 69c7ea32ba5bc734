"""Running a model quickly on the hardware at hand. Checkpoints carry none of this."""
