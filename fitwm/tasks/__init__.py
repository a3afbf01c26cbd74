"""What each task's trials are, how they are read and checked, and the public data sets."""
