"""Simulated people and their responses."""
