"""Recipes, losses, the Trainer subclasses, and one run from data to `results.json`."""
