"""One person's posterior and maximum, and the population. No files, no processes."""
