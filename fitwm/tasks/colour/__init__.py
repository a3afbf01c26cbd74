"""Continuous recall of a colour or an orientation."""
