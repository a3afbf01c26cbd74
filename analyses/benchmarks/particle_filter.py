"""The compiled filter beside the plain-Python one that the tests use, per particle and trial."""

import time

import numpy as np

from fitwm.models.category.particles.model import ParticleFilter, response_probabilities
from fitwm.models.parameters import defaults
from fitwm.tasks.designs import design
from tests.models.category.plain_filter import plain_predictions

N_PARTICLES, N_LEARNERS = 16, 128  # the number of learners that a search uses at this L
TARGETS = {"shj": 2000, "kr": 200}


def fastest(work, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure_task(task: str) -> dict:
    model, rng = ParticleFilter(), np.random.default_rng(1)
    values = defaults(model.parameters) | {"n_particles": N_PARTICLES}
    table = design(task, rng)
    table["response"] = model.simulate(model.prepare(table), values, rng)
    problems, steps = model.prepare(table), N_PARTICLES * table["category"].count()

    # The compiled side also does the response rule and the outer SMC; the plain one only learns.
    compiled = fastest(lambda: response_probabilities(problems, values, N_LEARNERS, rng), 10)
    plain = fastest(
        lambda: [plain_predictions(p, N_PARTICLES, seed=n) for p in problems for n in range(8)], 2
    )
    compiled, plain = 1e9 * compiled / steps / N_LEARNERS, 1e9 * plain / steps / 8
    return {
        "work": f"the filter on {task.upper()}",
        "beside": "plain Python",
        "target": TARGETS[task],
        "ratio": plain / compiled,
        "note": f"{compiled:.1f} ns against {plain:,.0f} ns per particle and trial",
    }


def measure() -> list[dict]:
    return [measure_task(task) for task in TARGETS]
