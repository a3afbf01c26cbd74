"""Links, effects, comparison, reliability, recovery and predictive checks."""
