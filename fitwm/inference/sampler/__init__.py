"""Markov chains for a whole cohort. Every move is accepted on the log-likelihood that is given.

One sweep, in `chains.py`:

    people.py       moves each person, given the population
    particles.py    proposes where to
    unknowns.py     draws the scores that some people lack
    population.py   draws the population, given the people
    together.py     moves the population with the people attached, which keeps the chains quick
                    where the data say little about each person
    swelling.py     does so for the SDs where the data say something, but not much

`sites.py` fits a normal curve to each person's likelihood. The sites only shape the proposals, so a
poor one costs time and never accuracy.
"""
