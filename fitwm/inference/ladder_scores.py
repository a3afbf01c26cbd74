"""Each rung's score on fresh seeds, made as precise as its weight in the profile calls for."""

from typing import NamedTuple

import numpy as np

from fitwm.inference.ladder_search import CONTENDING, Rung
from fitwm.inference.likelihood import COLLAPSED, FINAL, PILOT, PROFILE, Likelihood
from fitwm.inference.scoring import Score, Scorer
from fitwm.models.contract import Floats, SimulatedModel

WEIGHTLESS = 5.0  # nats below the best rung; the weight is then under 1% of the best's
SLACKEN = 2.5  # each drop of this many nats adds one target error to what is tolerated
MOST_LUCK = 3.0  # an error larger than this says only that the runs were too small


class LadderScores(NamedTuple):
    profile: list[Score]
    best: int
    final: Score  # of the best rung, free of the luck by which it won


def score_ladder(likelihood: Likelihood, rungs: list[Rung]) -> LadderScores:
    scorers = [Scorer(likelihood, rung.estimates) for rung in rungs]
    searched = _heights(rungs)
    pilots = [
        scorer.pilot(PILOT, cheapest=height < searched.max() - CONTENDING)
        for scorer, height in zip(scorers, searched, strict=True)
    ]
    if not isinstance(likelihood.model, SimulatedModel):
        best = int(_heights(pilots).argmax())
        return LadderScores(pilots, best, pilots[best])

    # A pilot can miss the rare learners that explain a person, so the search has a say too.
    slacks = _slacks(np.maximum(_heights(pilots), (_heights(pilots) + searched) / 2), pilots)
    scores = list(pilots)
    for rung, slack in slacks.items():
        scores[rung] = scorers[rung].precise(PROFILE, pilots[rung], slack)
    for rung, slack in _slacks(_heights(scores), scores).items():
        scores[rung] = scorers[rung].checked(PROFILE, scores[rung], slack)
    if not len(likelihood.smooth):
        # A fixed response rule cannot absorb surprises, so small runs can miss by tens of nats.
        floor = _heights(scores).max() - WEIGHTLESS
        for rung, score in enumerate(scores):
            if score.se > MOST_LUCK and score.log_lik + 2 * score.se > floor:
                scores[rung] = scorers[rung].final(COLLAPSED, score)

    best = int(_heights(scores).argmax())
    if slacks.get(best) == 1 and _leads_clearly(scores, best):
        return LadderScores(scores, best, scores[best])
    return LadderScores(scores, best, scorers[best].final(FINAL, scores[best]))


def _heights(scores: list[Score] | list[Rung]) -> Floats:
    return np.array([score.log_lik for score in scores])


def _slacks(heights: Floats, scores: list[Score]) -> dict[int, float]:
    """The rungs that may carry weight, and the multiple of the target error that each may have."""
    luck = np.minimum([score.se for score in scores], MOST_LUCK) / 2
    drops = np.maximum((heights - luck).max() - (heights + luck), 0)
    return {rung: 1 + drop / SLACKEN for rung, drop in enumerate(drops) if drop < WEIGHTLESS}


def _leads_clearly(scores: list[Score], best: int) -> bool:
    top, others = scores[best], scores[:best] + scores[best + 1 :]
    return all(top.log_lik - other.log_lik > 2 * np.hypot(top.se, other.se) for other in others)
