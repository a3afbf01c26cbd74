"""Encoding and maintenance on GPyTorch, by automatic differentiation: the model's definition.

Edit this file to try a variant, and choose it with `engine="torch"`. Tensors are indexed by
simulation, then item. It runs in double precision, on CUDA if there is any.
"""

import math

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
)
from fitwm.models.lanes import N_LANES

# Numbers in a batch's largest tensor. Autograd holds a few dozen of that size.
_BATCH_SIZE = {"cpu": 2**19, "cuda": 2**24}


class ItemFunctions(gpytorch.models.ApproximateGP):
    """One function on the colour wheel for each item, all held at the same inducing points.

    Each q(u) is whitened, and is kept as what its data have added to the prior's natural
    parameters: precision I + `gram`, and precision times mean `evidence`.
    """

    def __init__(self, inducing: Tensor, n_items: int, settings: Settings) -> None:
        batch, size = torch.Size([len(inducing), n_items]), inducing.shape[1]
        q = CholeskyVariationalDistribution(size, batch).requires_grad_(False)
        strategy = VariationalStrategy(self, inducing[:, None, :, None], q, jitter_val=JITTER)
        strategy.variational_params_initialized.fill_(1)
        super().__init__(strategy)
        self.q = q
        # On the unit circle, this is the kernel exp(kappa (cos(x - z) - 1)).
        self.kernel = gpytorch.kernels.RBFKernel().requires_grad_(False)
        self.to(inducing)
        self.kernel.lengthscale = inducing.new_tensor(settings.kernel_kappa**-0.5)
        self.noise_variance = settings.noise_variance
        self.identity = torch.eye(size).to(inducing)
        self.gram = inducing.new_zeros(*batch, size, size)
        self.evidence = inducing.new_zeros(*batch, size, 1)
        self.weight = inducing.new_zeros(batch)

    @property
    def inducing(self) -> Tensor:
        return self.variational_strategy.inducing_points

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(torch.zeros_like(x[..., 0]), self.kernel(_on_circle(x)))

    def elbo(self, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        """Each item's bound at the best q(u) for these samples, with its data tempered."""
        self._hold(*self._optimum(x, y, weights))
        f = self(x)
        squared_error = (y - f.mean) ** 2 + f.variance
        log_p = squared_error / self.noise_variance + math.log(2 * math.pi * self.noise_variance)
        return -0.5 * weights * log_p.sum(-1) - self.variational_strategy.kl_divergence()

    def learn(self, x: Tensor, y: Tensor, weights: Tensor, rate: float) -> None:
        """A natural-gradient step of q(u): that share of the way to its optimum."""
        gram, evidence = self._optimum(x, y, weights)
        self.gram, self.evidence = self.gram.lerp(gram, rate), self.evidence.lerp(evidence, rate)
        self.weight = self.weight.lerp(weights, rate)

    @torch.no_grad()
    def synthesise(self, x: Tensor, noise: Tensor) -> Tensor:
        self._hold(self.gram, self.evidence)
        f = self(x)
        return f.mean + f.stddev * noise

    @torch.no_grad()
    def carry_over(self, before: Tensor) -> None:
        """Project q(u) from the inducing points as they were onto where they are now."""
        cross = self._covariance(before, self.inducing) + JITTER * self.identity
        carry = self._whiten(self.inducing, self._whiten(before, cross).mT)
        self.gram, self.evidence = carry @ self.gram @ carry.mT, carry @ self.evidence

    @torch.no_grad()
    def stored(self) -> tuple[Tensor, ...]:
        """The fields of a `Memory`."""
        mean = torch.linalg.solve(self.identity + self.gram, self.evidence)
        coefficients = self._whiten(self.inducing, self.identity).mT @ mean
        strength = mean[..., 0].norm(dim=-1)
        return self.inducing.detach()[:, 0, :, 0], coefficients[..., 0], strength, self.weight

    @torch.no_grad()
    def _optimum(self, x: Tensor, y: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        features = self._whiten(self.inducing, self._covariance(self.inducing, x))
        weighted = features * (weights / self.noise_variance)[..., None, None]
        return weighted @ features.mT, weighted @ y[..., None]

    def _hold(self, gram: Tensor, evidence: Tensor) -> None:
        covariance = torch.linalg.inv(self.identity + gram)
        self.q.variational_mean.data = (covariance @ evidence)[..., 0]
        self.q.chol_variational_covar.data = torch.linalg.cholesky(covariance)

    def _covariance(self, a: Tensor, b: Tensor) -> Tensor:
        return self.kernel(_on_circle(a), _on_circle(b)).to_dense()

    def _whiten(self, inducing: Tensor, columns: Tensor) -> Tensor:
        factor = torch.linalg.cholesky(
            self._covariance(inducing, inducing) + JITTER * self.identity
        )
        return torch.linalg.solve_triangular(factor, columns, upper=False)


def encode(colours: Tensor, rotation: Tensor, noise: Tensor, settings: Settings) -> ItemFunctions:
    """Spread Z evenly, then move it to raise the bound on the perceptual samples."""
    x = (colours[..., None] + settings.sensory_sd * noise)[..., None]
    y = settings.bump_height * torch.exp(-0.5 * noise**2)
    weights = torch.full_like(colours, 1 / colours.shape[1])
    items = ItemFunctions(_evenly(rotation, settings.n_inducing), colours.shape[1], settings)
    optimiser = _adam(items, settings.encoding_rate)
    for _ in range(settings.encoding_epochs):
        optimiser.zero_grad()
        items.elbo(x, y, weights).sum().backward()
        optimiser.step()
    items.learn(x, y, weights, rate=1.0)
    return items


def maintain(
    items: ItemFunctions, cued: int, phase: Tensor, noise: Tensor, settings: Settings
) -> None:
    """Rehearse on samples from memory itself. `phase` and `noise` have a column for each step."""
    optimiser = _adam(items, settings.maintenance_rate)
    for step in range(settings.maintenance_steps):
        x = _evenly(phase[:, step], settings.n_rehearsed)[:, None, :, None]
        y = items.synthesise(x, noise[:, step])
        weights = adaptive_weights(items, x, y, cued, settings)
        optimiser.zero_grad()
        items.elbo(x, y, weights).sum().backward()
        items.learn(x, y, weights, settings.natural_rate)
        before = items.inducing.detach().clone()
        optimiser.step()
        items.carry_over(before)


def adaptive_weights(
    items: ItemFunctions, x: Tensor, y: Tensor, cued: int, settings: Settings
) -> Tensor:
    """softmax(delta-pi x delta-m / T). Without a cue, every item has the same delta-pi."""
    ones = torch.ones_like(y[..., 0])
    if cued < 0:
        return ones / ones.shape[1]
    losses = -items.elbo(x, y, ones) / settings.n_rehearsed

    def gradient_length(loss: Tensor) -> Tensor:
        (gradient,) = torch.autograd.grad(loss.sum(), items.inducing, retain_graph=True)
        return gradient.flatten(1).norm(dim=1)

    delta_m = gradient_length(losses)
    delta_pi = settings.baseline_relevance * ones
    delta_pi[:, cued] = gradient_length(losses[:, cued])
    return torch.softmax(delta_pi * delta_m[:, None] / settings.temperature, dim=1)


def remember(
    displays: Displays, draws: Draws, settings: Settings, device: str | None = None
) -> Memory:
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    n_blocks, n_items, _ = displays.colours.shape
    steps = settings.maintenance_steps
    side = settings.n_inducing + max(settings.n_samples, settings.n_rehearsed if steps else 0)
    per_batch = max(1, _BATCH_SIZE[device] // (N_LANES * n_items * settings.n_inducing * side))

    def rows(pool: np.ndarray, blocks: np.ndarray, *per_block: int) -> Tensor:
        """These blocks' rows of a pool, with a block's 16 simulations one after the other."""
        count = math.prod(per_block)
        index = (blocks[:, None] * count + np.arange(count)).reshape(len(blocks), *per_block)
        by_lane = np.moveaxis(pool[index % len(pool)], -1, 1)
        return torch.tensor(by_lane, dtype=torch.float64, device=device).flatten(0, 1)

    batches = []
    for blocks in np.array_split(np.arange(n_blocks), math.ceil(n_blocks / per_batch)):
        colours, rotation = rows(displays.colours, blocks), rows(draws.rotation, blocks)
        items = encode(colours, rotation, rows(draws.sensory, blocks, n_items), settings)
        noise = rows(draws.rehearsal, blocks, steps, n_items)
        maintain(items, displays.cued, rows(draws.phase, blocks, steps), noise, settings)
        batches.append(
            [field.unflatten(0, (-1, N_LANES)).movedim(1, -1) for field in items.stored()]
        )
    fields = zip(*batches, strict=True)
    return Memory(*(torch.cat(field).float().contiguous().cpu().numpy() for field in fields))


def _on_circle(angles: Tensor) -> Tensor:
    return torch.cat([angles.cos(), angles.sin()], dim=-1)


def _evenly(shift: Tensor, count: int) -> Tensor:
    """`count` angles evenly spaced round the wheel, moved by `shift` of one space."""
    return (shift[:, None] + torch.arange(count).to(shift)) * (2 * math.pi / count)


def _adam(items: ItemFunctions, rate: float) -> torch.optim.Adam:
    return torch.optim.Adam([items.inducing], rate, ADAM_DECAYS, ADAM_EPSILON, maximize=True)
