"""Each part of everyone's log-likelihood, as a regression on the network's features."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fitwm.compiled import kernel
from fitwm.design.design import Design
from fitwm.design.layout import Layout
from fitwm.inference.cohort import Cohort, summing
from fitwm.inference.emulator.evaluations import parts_of
from fitwm.inference.emulator.network import WIDTHS, Network
from fitwm.models.contract import Floats
from fitwm.models.parameters import Axis, Parameter

TAIL = 4.0  # prior SDs, beyond which a parameter without a bound on its scale hardly matters


class Regressions(NamedTuple):
    """For each part. It was evaluated at `seen`, and `ceiling` is just above all that gave."""

    weights: Floats
    covariance: Floats
    seen: Floats  # parts x inputs x places
    ceiling: Floats


class Emulator(NamedTuple):
    """`parts` and `inputs` are names. `reach` is the usual gap between evaluations."""

    parts: list[str]
    inputs: list[str]
    centre: Floats
    unit: Floats
    reach: Floats
    network: Network
    regressions: Regressions

    def __call__(self, inputs: Floats, with_slopes: bool = False) -> tuple[Floats, Any]:
        """Parts x places, from standardised inputs.

        A network invents peaks where it has no data. So it is marked down where it is unsure, far
        from any evaluation, or above them all.
        """
        weights, covariance, seen, ceiling = self.regressions
        features, trace = self.network.features(inputs, with_slopes)
        height = (features @ weights[..., None])[..., 0]
        error = np.sqrt((features @ covariance * features).sum(axis=2).clip(0))
        beyond, above = (
            (gaps(inputs, seen) / self.reach - 1).clip(0),
            (height - ceiling[:, None]).clip(0),
        )
        found = (
            height - np.where(error < 1, error**2, 2 * error - 1) - (4 * beyond) ** 2 - 2 * above
        )
        if not with_slopes:
            return found, None
        on_features = weights[:, None] * np.where(above > 0, -1, 1)[..., None]
        return found, self.network.backward(trace, on_features)[0].reshape(inputs.shape)

    def arrays(self) -> dict[str, np.ndarray]:
        """As plain numbers, which a result folder can hold."""
        names = np.frombuffer(json.dumps([self.parts, self.inputs]).encode(), np.uint8)
        parts = names, self.centre, self.unit, self.reach, self.network.usual, *self.network.layers
        return {f"emulator {k}": part for k, part in enumerate([*parts, *self.regressions])}

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray]) -> Emulator | None:
        if not (found := [part for name, part in arrays.items() if name.startswith("emulator")]):
            return None
        names, centre, unit, reach, usual, *rest = found
        network, regressions = (
            Network(rest[: len(WIDTHS)], usual),
            Regressions(*rest[len(WIDTHS) :]),
        )
        parts, inputs = json.loads(names.tobytes())
        return cls(parts, inputs, centre, unit, reach, network, regressions)


@kernel
def gaps(inputs: Floats, seen: Floats) -> Floats:
    """From each place to the nearest evaluation of its part."""
    found, squares = np.empty(inputs.shape[:2]), np.empty(seen.shape[2], np.float32)
    for part in range(len(inputs)):
        for place in range(inputs.shape[1]):
            squares[:] = 0
            for k in range(inputs.shape[2]):
                own, at = seen[part, k], inputs[part, place, k]
                for n in range(len(squares)):
                    squares[n] += (own[n] - at) ** 2
            # Floats that are not negative sort as their bits do, and whole numbers vectorise.
            bits, least = squares.view(np.int32), np.int32(2**31 - 1)
            for n in range(len(bits)):
                least = min(least, bits[n])
            bits[0] = least
            found[part, place] = np.sqrt(squares[0])
    return found


class Emulated(Cohort):
    """`slots` is parts x inputs: each one's column, or -1 if the part does not depend on it."""

    emulator: Emulator

    def __init__(self, layout: Layout, design: Design, emulator: Emulator | None = None) -> None:
        super().__init__(layout, design)
        inputs = [parts_of(unit)[1] for unit in self.units]
        self.inputs = (
            emulator.inputs if emulator else list(dict.fromkeys(n for own in inputs for n in own))
        )
        self.sizes = np.array([max(map(len, own.values()), default=1) for own in inputs])
        self.parts = [
            f"{unit.key}{k}"
            for unit, n in zip(design.units, self.sizes, strict=True)
            for k in range(n)
        ]
        self.own_slots = [
            np.transpose([own.get(name, np.full(n, -1)) for name in self.inputs])
            for own, n in zip(inputs, self.sizes, strict=True)
        ]
        self.slots = np.vstack(
            [
                np.where(s < 0, -1, s + at)
                for s, at in zip(self.own_slots, self.starts, strict=False)
            ]
        )
        columns = [column for unit in self.units for column in unit.columns]
        self._scales = [_Scale.of(columns[k].parameter) for k in self.slots.max(axis=0)]
        self.to_people = summing(self.people.repeat(self.sizes), self.n_people)
        self._to_columns = summing(
            self.slots.ravel().clip(0), len(columns), self.slots.ravel() >= 0
        )
        if emulator:
            place = {name: k for k, name in enumerate(emulator.parts)}
            own = [place[name] for name in self.parts]
            regressions = Regressions(*(part[own] for part in emulator.regressions))
            self.emulator = emulator._replace(parts=self.parts, regressions=regressions)

    def flattened(self, x: Floats) -> tuple[Floats, Floats]:
        """The inputs (last axis) on scales that flatten where the model does, and their slopes."""
        pairs = [scale(x[..., k]) for k, scale in enumerate(self._scales)]
        values, slopes = (np.stack(part, axis=-1) for part in zip(*pairs, strict=True))
        return values, slopes

    def evaluate(self, columns: Floats, with_slopes: bool) -> tuple[Floats, Any]:
        emulator, (values, slopes) = self.emulator, self.flattened(columns[self.slots].mT)
        inputs = (values - emulator.centre) / emulator.unit * (self.slots >= 0)[:, None]
        heights, on_inputs = emulator(inputs.astype(np.float32), with_slopes)
        if with_slopes:
            on_inputs = self._to_columns @ (on_inputs * slopes / emulator.unit).mT.reshape(
                self.slots.size, -1
            )
        return self.to_people @ heights, on_inputs


class _Scale(NamedTuple):
    """An input is flat beyond `ends`. With an `offset` it is a log that levels off toward 0."""

    axis: Axis
    ends: Floats
    offset: float

    @classmethod
    def of(cls, parameter: Parameter) -> _Scale:
        axis = parameter.axis
        ends, offset = axis.place([axis.low, axis.high]), parameter.offset * parameter.log
        tails = axis.mean + np.sign(ends) * TAIL * axis.sd
        return cls(axis, np.where(np.isfinite(ends), ends, tails), offset)

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        if self.offset:
            low, high = np.log(self.axis.natural(np.stack([x, x + 1e-4])) + self.offset)
            return low, (high - low) / 1e-4
        inside = np.minimum(np.maximum(x, self.ends[0]), self.ends[1])
        return np.log(self.axis.value(x)) if self.axis.ladder else inside, 1.0 * (inside == x)
