"""A cohort's log-likelihood as a learned function, where the real one is noisy or costly.

evaluations.py  the real log-likelihood at some places
network.py      features that everyone shares
emulator.py     each person as a regression on those
learning.py     rounds of evaluating and fitting, and the check against fresh evaluations
"""
