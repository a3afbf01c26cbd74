"""A model that fits in milliseconds, and variants that misbehave, written as a user would."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from scipy.special import i0e

import fitwm


class Items(fitwm.ExactModel):
    """Remember `n_items` of the display with von Mises noise, and guess the rest."""

    name = "items"
    task = "colour"
    summary = "A fixed number of items"
    parameters = (
        fitwm.Parameter("n_items", "items held", 3, (1, 8), log=True, ladder=(1, 2, 3, 4, 8)),
        fitwm.Parameter("kappa", "precision", 10.0, (0.5, 200.0), log=True),
    )

    def prepare(self, table):
        return table["error"].to_numpy(), table["set_size"].to_numpy()

    def log_p(self, data, values):
        (error, size), kappa = data, values["kappa"]
        held = 0.98 * np.minimum(1, values["n_items"] / size)
        density = held * np.exp(kappa * (np.cos(error) - 1)) / i0e(kappa) + 1 - held
        return np.nan_to_num(np.log(density / (2 * np.pi)))

    def simulate(self, data, values, rng):
        size = data[1]
        held = rng.random(len(size)) < 0.98 * np.minimum(1, values["n_items"] / size)
        guesses = rng.uniform(-np.pi, np.pi, len(size))
        return np.where(held, rng.vonmises(0, values["kappa"], len(size)), guesses)


class Troubled(Items):
    """Gives the numbers of `Items`, but first acts on a file named after the participant.

    NAME.raise   raise an error
    NAME.die     kill this worker, once
    NAME.crash   kill this worker, every time
    NAME.hang    write this process's id to NAME.hanging, and wait
    """

    def __init__(self, folder):
        self.folder = str(folder)

    def prepare(self, table):
        order = Path(self.folder, table["participant"].iloc[0])
        is_whole_fit = len(table) > 32
        if order.with_suffix(".raise").exists():
            raise ArithmeticError("asked to; fail")
        if is_whole_fit and order.with_suffix(".hang").exists():
            order.with_suffix(".hanging").write_text(str(os.getpid()))
            time.sleep(120)
        for suffix in (".die", ".crash"):
            if is_whole_fit and order.with_suffix(suffix).exists():
                order.with_suffix(".die").unlink(missing_ok=True)
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return super().prepare(table)
