"""What is fitted: a model, its formulas and its priors."""
