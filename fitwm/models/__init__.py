"""One contract for every model: parameters, each trial's log-likelihood, a simulator."""
