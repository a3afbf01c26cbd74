"""Category learning: classify a stimulus, then see its label."""
