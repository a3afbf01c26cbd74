"""Fit resource models of working memory to each participant's trials."""
