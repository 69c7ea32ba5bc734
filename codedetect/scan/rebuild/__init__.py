"""Making and measuring the bundled detector."""
