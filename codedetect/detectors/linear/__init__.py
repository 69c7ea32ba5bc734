"""The bundled detector, in NumPy alone."""
