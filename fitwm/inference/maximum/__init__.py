"""Each person's maximum likelihood, and its profile over the capacity."""
