"""The tables of a run, their folder, and its formats."""
