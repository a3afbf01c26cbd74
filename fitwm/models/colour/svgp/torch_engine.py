"""Encoding and maintenance on GPyTorch, by automatic differentiation: the model's definition.

Choose it with `engine="torch"`. A variant that replaces the kernel or the weights (see `steps`)
runs on it. Tensors are indexed by simulation, then item. It works in double precision, on CUDA if
there is any.
"""

import math
from functools import cached_property
from typing import Any

import gpytorch
import numpy as np
import torch
from gpytorch.distributions import MultivariateNormal
from gpytorch.variational import CholeskyVariationalDistribution, VariationalStrategy
from torch import Tensor

from fitwm.models.colour.svgp.simulation import (
    ADAM_DECAYS,
    ADAM_EPSILON,
    JITTER,
    Displays,
    Draws,
    Memory,
    Settings,
    Singles,
)
from fitwm.models.colour.svgp.steps import Steps
from fitwm.models.lanes import N_LANES

# Numbers in a batch's largest tensor. Autograd holds a few dozen of that size.
_BATCH_SIZE = {"cpu": 2**19, "cuda": 2**24}


class Covariance(gpytorch.kernels.Kernel):
    """The step's kernel on colour, times a von Mises kernel on location if there is that side."""

    def __init__(self, steps: Steps, location_kappas: tuple[float, ...]) -> None:
        super().__init__()
        self.steps, self.location_kappas = steps, location_kappas

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        gaps = x1 - x2 if diag else x1[..., :, None, :] - x2[..., None, :, :]
        return _by_colour(self.steps, gaps[..., 0]) * self.by_location(gaps)

    def by_location(self, gaps: Tensor) -> Tensor:
        return ((gaps[..., 1:].cos() - 1) @ gaps.new_tensor(self.location_kappas)).exp()


class Functions(gpytorch.models.ApproximateGP):
    """Functions of one or two angles, all held at the same inducing points.

    There is one for each item, or one for all. Samples are simulation x item x sample x side.
    Each q(u) is whitened, and is kept as what its data have added to the prior's natural
    parameters: precision I + `gram`, and precision times mean `evidence`.
    """

    def __init__(self, inducing: Tensor, n_items: int, settings: Settings, steps: Steps) -> None:
        n_simulations, size, n_sides = inducing.shape
        self.n_functions = 1 if n_sides > 1 else n_items
        batch = torch.Size([n_simulations, self.n_functions])
        q = CholeskyVariationalDistribution(size, batch).requires_grad_(False)
        strategy = VariationalStrategy(self, inducing[:, None], q, jitter_val=JITTER)
        strategy.variational_params_initialized.fill_(1)
        super().__init__(strategy)
        self.q, self.steps = q, steps
        self.kernel = Covariance(steps, settings.kappas[1:])
        self.to(inducing)
        self.noise_variance = settings.noise_variance
        self.identity = torch.eye(size).to(inducing)
        self.gram = inducing.new_zeros(*batch, size, size)
        self.evidence = inducing.new_zeros(*batch, size, 1)
        self.weight = inducing.new_full((n_simulations, n_items), 1 / n_items)

    @property
    def inducing(self) -> Tensor:
        return self.variational_strategy.inducing_points

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(torch.zeros_like(x[..., 0]), self.kernel(x))

    def elbo(self, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        """Each function's bound at the best q(u) for these samples, with its data tempered."""
        x, y, weights = self._by_function(x, y, weights)
        self._hold(*self._optimum(x, y, weights))
        f = self(x)
        squared_error = (y - f.mean) ** 2 + f.variance
        log_p = squared_error / self.noise_variance + math.log(2 * math.pi * self.noise_variance)
        return -0.5 * (weights * log_p).sum(-1) - self.variational_strategy.kl_divergence()

    def item_elbos(self, x: Tensor, y: Tensor) -> Tensor:
        """Each item's bound if its samples were the only ones."""
        ones = torch.ones_like(y[..., 0])
        if self.n_functions == y.shape[1]:
            return self.elbo(x, y, ones)
        alone = (
            self.elbo(*own) for own in zip(*(t.split(1, 1) for t in (x, y, ones)), strict=True)
        )
        return torch.cat(list(alone), dim=1)

    def learn(self, x: Tensor, y: Tensor, weights: Tensor, rate: float) -> None:
        """A natural-gradient step of q(u): that share of the way to its optimum."""
        gram, evidence = self._optimum(*self._by_function(x, y, weights))
        self.gram, self.evidence = self.gram.lerp(gram, rate), self.evidence.lerp(evidence, rate)
        self.weight = self.weight.lerp(weights, rate)

    @torch.no_grad()
    def synthesise(self, x: Tensor, noise: Tensor) -> Tensor:
        self._hold(self.gram, self.evidence)
        f = self(self._by_function(x, noise, self.weight)[0])
        return f.mean.reshape(noise.shape) + f.stddev.reshape(noise.shape) * noise

    @torch.no_grad()
    def carry_over(self, before: Tensor) -> None:
        """Project q(u) from the inducing points as they were onto where they are now."""
        cross = self._covariance(before, self.inducing) + JITTER * self.identity
        carry = self._whiten(self.inducing, self._whiten(before, cross).mT)
        self.gram, self.evidence = carry @ self.gram @ carry.mT, carry @ self.evidence

    @torch.no_grad()
    def stored(self, points: Tensor) -> tuple[Tensor, ...]:
        """The fields of a `Memory`. On two sides, an item is the slice at its location."""
        mean = torch.linalg.solve(self.identity + self.gram, self.evidence)
        whole = (self._whiten(self.inducing, self.identity).mT @ mean)[..., 0]
        coefficients = whole * self.kernel.by_location(self.inducing - points[:, :, None])
        colours = self.inducing.detach()[:, 0, :, 0]
        by_colour = _by_colour(self.steps, colours[:, None] - colours[..., None])
        squares = coefficients @ (by_colour + JITTER * self.identity) * coefficients
        return colours, coefficients, squares.sum(-1).sqrt(), self.weight

    def _by_function(self, x: Tensor, y: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shape = len(y), self.n_functions, -1
        x = x.expand(*y.shape, -1).reshape(*shape, x.shape[-1])
        return x, y.reshape(shape), weights[..., None].expand_as(y).reshape(shape)

    @torch.no_grad()
    def _optimum(self, x: Tensor, y: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        features = self._whiten(self.inducing, self._covariance(self.inducing, x))
        weighted = features * (weights / self.noise_variance)[..., None, :]
        return weighted @ features.mT, weighted @ y[..., None]

    def _hold(self, gram: Tensor, evidence: Tensor) -> None:
        covariance = torch.linalg.inv(self.identity + gram)
        # New tensors, since a bound that was worked out earlier may still need the old ones.
        self.q.variational_mean = torch.nn.Parameter((covariance @ evidence)[..., 0], False)
        self.q.chol_variational_covar = torch.nn.Parameter(torch.linalg.cholesky(covariance), False)

    def _covariance(self, a: Tensor, b: Tensor) -> Tensor:
        return self.kernel.forward(a, b)

    def _whiten(self, inducing: Tensor, columns: Tensor) -> Tensor:
        factor = torch.linalg.cholesky(
            self._covariance(inducing, inducing) + JITTER * self.identity
        )
        return torch.linalg.solve_triangular(factor, columns, upper=False)


def encode(
    points: Tensor, start: Tensor, noise: Tensor, settings: Settings, steps: Steps
) -> Functions:
    """Move Z from its start to raise the bound on the perceptual samples."""
    x = points[:, :, None] + noise.mT * noise.new_tensor(settings.sensory_sds)
    y = settings.bump_height * torch.exp(-0.5 * noise[:, :, 0] ** 2)
    inducing = start[..., None]
    if len(settings.kappas) > 1:
        inducing = x.flatten(1, 2).take_along_dim(inducing.long(), dim=1)
    items = Functions(inducing, points.shape[1], settings, steps)
    optimiser = _adam(items, settings.encoding_rate)
    for _ in range(settings.encoding_epochs):
        optimiser.zero_grad()
        items.elbo(x, y, items.weight).sum().backward()
        optimiser.step()
    reached = 1 - (1 - settings.encoding_natural_rate) ** (settings.encoding_epochs + 1)
    items.learn(x, y, items.weight, reached)
    return items


def maintain(
    items: Functions, points: Tensor, cued: int, phase: Tensor, noise: Tensor, settings: Settings
) -> None:
    """Rehearse on samples from memory itself. `phase` and `noise` have a column for each step."""
    optimiser, count = _adam(items, settings.maintenance_rate), settings.n_rehearsed
    for step in range(settings.maintenance_steps):
        x = points[:, :, None].repeat(1, 1, count, 1)
        x[..., 0] = (phase[:, step, None, None] + torch.arange(count).to(x)) * (2 * math.pi / count)
        y = items.synthesise(x, noise[:, step])
        weights = items.steps.weights(Rehearsal(items, x, y, cued, settings), items.steps.values)
        weights = weights.detach()
        optimiser.zero_grad()
        items.elbo(x, y, weights).sum().backward()
        items.learn(x, y, weights, settings.natural_rate)
        before = items.inducing.detach().clone()
        optimiser.step()
        items.carry_over(before)


class Rehearsal:
    """What a step's weights may depend on. The costly parts are worked out only if they are read.

    is_cued   1 for the cued item, and 0 for the others
    loss      each item's negative ELBO on its synthesised samples, per sample
    delta_m   the length of the summed losses' gradient in Z
    delta_pi  that of the cued item's loss, and `baseline_relevance` for the others
    """

    def __init__(
        self, items: Functions, x: Tensor, y: Tensor, cued: int, settings: Settings
    ) -> None:
        self._items, self._samples, self._settings = items, (x, y), settings
        self.is_cued = (torch.arange(y.shape[1]) == cued).to(y).expand(y.shape[:2])

    @cached_property
    def loss(self) -> Tensor:
        return -self._items.item_elbos(*self._samples) / self._settings.n_rehearsed

    @cached_property
    def delta_m(self) -> Tensor:
        return self._gradient_length(self.loss)

    @cached_property
    def delta_pi(self) -> Tensor:
        cued = self._gradient_length(self.loss * self.is_cued)
        return cued * self.is_cued + self._settings.baseline_relevance * (1 - self.is_cued)

    def _gradient_length(self, loss: Tensor) -> Tensor:
        (gradient,) = torch.autograd.grad(loss.sum(), self._items.inducing, retain_graph=True)
        return gradient.flatten(1).norm(dim=1, keepdim=True)


def remember(
    displays: Displays,
    draws: Draws,
    settings: Settings,
    device: str | None = None,
    steps: Steps | None = None,
) -> Memory:
    steps = steps or Steps.usual(settings)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    n_blocks, n_items, *_ = displays.points.shape
    n_steps = settings.maintenance_steps
    side = settings.n_inducing + max(settings.n_samples, settings.n_rehearsed if n_steps else 0)
    per_batch = max(1, _BATCH_SIZE[device] // (N_LANES * n_items * settings.n_inducing * side))

    def rows(pool: np.ndarray, blocks: np.ndarray, *per_block: int) -> Tensor:
        """These blocks' rows of a pool, with a block's 16 simulations one after the other."""
        count = math.prod(per_block)
        index = (blocks[:, None] * count + np.arange(count)).reshape(len(blocks), *per_block)
        by_lane = np.moveaxis(pool[index % len(pool)], -1, 1)
        return torch.tensor(by_lane, dtype=torch.float64, device=device).flatten(0, 1)

    batches = []
    for blocks in np.array_split(np.arange(n_blocks), math.ceil(n_blocks / per_batch)):
        points, start = rows(displays.points, blocks), rows(draws.start, blocks)
        items = encode(points, start, rows(draws.sensory, blocks, n_items), settings, steps)
        noise = rows(draws.rehearsal, blocks, n_steps, n_items)
        maintain(items, points, displays.cued, rows(draws.phase, blocks, n_steps), noise, settings)
        batches.append(
            [field.unflatten(0, (-1, N_LANES)).movedim(1, -1) for field in items.stored(points)]
        )
    fields = zip(*batches, strict=True)
    return Memory(*(torch.cat(field).float().contiguous().cpu().numpy() for field in fields))


def covariance(steps: Steps, gaps: Singles) -> Singles:
    """The step's kernel on NumPy arrays."""
    return _by_colour(steps, torch.from_numpy(gaps)).numpy()


def _by_colour(steps: Steps, gaps: Tensor) -> Tensor:
    distance = (gaps - 2 * math.pi * (gaps / (2 * math.pi)).round()).abs()
    return steps.kernel(distance, steps.values)


def _adam(items: Functions, rate: float) -> torch.optim.Adam:
    return torch.optim.Adam([items.inducing], rate, ADAM_DECAYS, ADAM_EPSILON, maximize=True)
