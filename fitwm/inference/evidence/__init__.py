"""How well a model predicts: its evidence for a cohort, and its score on held-out trials."""
