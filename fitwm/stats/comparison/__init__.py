"""Which model is best."""
