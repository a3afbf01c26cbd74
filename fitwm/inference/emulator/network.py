"""A small network whose outputs are features, and Bayesian regressions on those.

People's log-likelihoods are sums of much the same terms. So one network serves the whole cohort,
and it is trained to maximise the evidence of all their regressions.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fitwm.models.contract import Floats

WIDTHS = (64, 64, 32)
PARTS_A_STEP, PLACES_A_STEP, RATE = 4, 256, 8e-3
PRECISION = np.diag([1e-4] + [1e-2] * WIDTHS[-1])  # of a part's level, and of its weights

Trace = list[tuple[Floats, Floats]]  # for each layer, what entered it and the derivative of that


class Network(NamedTuple):
    """A layer's first row is its biases. `usual` are the weights that regressions lean on."""

    layers: list[Floats]
    usual: Floats

    @classmethod
    def untrained(cls, n_inputs: int, rng: np.random.Generator) -> Network:
        layers = [
            (rng.uniform(-1, 1, (n_in + 1, n_out)) / n_in**0.5).astype(np.float32)
            for n_in, n_out in pairwise((n_inputs, *WIDTHS))
        ]
        return cls(layers, np.zeros(len(PRECISION)))

    def features(self, inputs: Floats, is_traced: bool = False) -> tuple[Floats, Trace]:
        """The first feature is 1."""
        h, trace = inputs.reshape(-1, inputs.shape[-1]), []
        for number, layer in enumerate(self.layers):
            gate = expit(h) if number else np.float32(1)
            entered = h * gate
            if is_traced:
                trace.append((entered, gate + entered * (1 - gate)))
            h = entered @ layer[1:] + layer[0]
        return np.insert(h, 0, 1, axis=1).reshape(*inputs.shape[:-1], -1), trace

    def backward(self, trace: Trace, on_features: Floats) -> list[Floats]:
        """From slopes on the features, to those on the inputs and then on each layer's output."""
        slopes = [on_features[..., 1:].reshape(-1, WIDTHS[-1]).astype(np.float32)]
        for layer, (_, derivative) in zip(self.layers[::-1], trace[::-1], strict=True):
            slopes.insert(0, slopes[0] @ layer[1:].T * derivative)
        return slopes

    def train(
        self, inputs: Floats, targets: Floats, trust: Floats, steps: int, rng: np.random.Generator
    ) -> None:
        """By Adam, on one cycle of the rate. Arrays are parts x places x their own."""
        moments = [np.zeros((2, *layer.shape), np.float32) for layer in self.layers]
        for step in range(1, steps + 1):
            some = np.ix_(
                rng.permutation(len(inputs))[:PARTS_A_STEP],
                rng.permutation(inputs.shape[1])[:PLACES_A_STEP],
            )
            (features, trace), target, weight = (
                self.features(inputs[some], True),
                targets[some],
                trust[some],
            )
            weights, covariance = regress(features, target, weight, self.usual)
            self.usual[:] += (weights.mean(axis=(0, 2)) - self.usual) / 50
            misses = (features @ weights - target) @ weights.mT / targets.shape[2]
            _, *outputs = self.backward(trace, weight * (misses + features @ covariance))
            slopes = [
                np.vstack([output.sum(axis=0), entered.T @ output]) / len(output)
                for (entered, _), output in zip(trace, outputs, strict=True)
            ]
            length = max(float(np.sqrt(sum((own**2).sum() for own in slopes))), 1)
            rate = float(RATE * np.sin(np.pi * (step / steps) ** 0.6) ** 2)
            for layer, own, (first, second) in zip(self.layers, slopes, moments, strict=True):
                first += (own / length - first) / 10
                second += ((own / length) ** 2 - second) / 1000
                layer -= rate * first / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)


def regress(
    features: Floats, targets: Floats, trust: Floats, usual: Floats
) -> tuple[Floats, Floats]:
    """Each part's weights for each target, and their covariance."""
    weighted = (features * trust).mT
    covariance = np.linalg.inv(weighted @ features + PRECISION)
    rest = targets - (features @ usual)[..., None]
    return usual[:, None] + covariance @ (weighted @ rest), covariance
