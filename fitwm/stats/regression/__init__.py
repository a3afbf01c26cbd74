"""Links, effects and hypotheses."""
