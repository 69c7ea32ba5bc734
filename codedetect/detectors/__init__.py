"""`Detector`, over a trained checkpoint or the bundled linear model."""
