"""The compiled filter beside the plain-Python one that the tests use, per particle and trial."""

import numpy as np

from analyses.benchmarks.timing import fastest, row
from fitwm.models.category.particles.model import ParticleFilter
from fitwm.models.parameters import defaults
from fitwm.tasks.designs import design
from tests.models.category.plain_filter import plain_predictions

N_PARTICLES = 16
TARGETS = {"shj": 2000, "kr": 200}


def measure_task(task: str) -> dict:
    model, rng = ParticleFilter(), np.random.default_rng(1)
    values = defaults(model.parameters) | {"n_particles": N_PARTICLES}
    table = design(task, rng)
    table["response"] = model.simulate(model.prepare(table), values, rng)
    data, steps = model.prepare(table), N_PARTICLES * table["category"].count()

    def plainly() -> list:
        problems = data.trials.problems
        return [plain_predictions(p, N_PARTICLES, seed=n) for p in problems for n in range(8)]

    # The compiled side also does the response rule and the outer SMC; the plain one only learns.
    compiled = fastest(lambda: model.run_once(data, values, rng, 1.0), 10)
    compiled = 1e9 * compiled / steps / model.n_learners(values, 1.0)
    plain = 1e9 * fastest(plainly, 2) / steps / 8
    note = f"{compiled:.1f} ns against {plain:,.0f} ns per particle and trial"
    return row(
        f"the filter on {task.upper()}", "plain Python", TARGETS[task], plain / compiled, note
    )


def measure() -> list[dict]:
    return [measure_task(task) for task in TARGETS]
