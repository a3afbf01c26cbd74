"""Learners that are written in plain NumPy, and compiled where they can be."""
