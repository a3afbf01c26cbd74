"""The SVGP as GPyTorch's tutorials would train it, with nothing in closed form.

The tests take its ELBO as the reference, and the benchmark its training loop as a baseline.
"""

import math

import gpytorch
import torch

from fitwm.models.colour.svgp.simulation import JITTER


class OrdinarySvgp(gpytorch.models.ApproximateGP):
    """`inducing` is simulations x R x sides. A weight w enters as a noise variance divided by w."""

    def __init__(self, inducing, n_items, kappas):
        batch = torch.Size([len(inducing), n_items])
        q = gpytorch.variational.NaturalVariationalDistribution(inducing.shape[1], batch)
        points = inducing[:, None]
        super().__init__(
            gpytorch.variational.VariationalStrategy(self, points, q, jitter_val=JITTER)
        )
        self.kernel = gpytorch.kernels.PeriodicKernel(ard_num_dims=len(kappas)).requires_grad_(
            False
        )
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood(batch_shape=batch)
        self.likelihood.requires_grad_(False)
        self.to(inducing)
        self.kernel.period_length = inducing.new_tensor(2 * math.pi)
        self.kernel.lengthscale = 1 / inducing.new_tensor(kappas)
        self.inducing = self.variational_strategy.inducing_points

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(
            torch.zeros_like(x[..., 0]), self.kernel(x)
        )

    def elbo(self, x, y, noise_variance):
        """Simulations x items, summed over the samples."""
        self.likelihood.noise = noise_variance[..., None]
        n_samples = y.shape[-1]
        mean_elbo = gpytorch.mlls.VariationalELBO(self.likelihood, self, n_samples)
        return n_samples * mean_elbo(self(x), y)

    def natural_gradient(self, rate):
        return gpytorch.optim.NGD(self.variational_parameters(), num_data=1, lr=rate)


def train_display(colours, cued, settings, n_simulations):
    """Encode and maintain one display, with its simulations and items as one batch."""
    s, shape = settings, (n_simulations, len(colours))
    start = (torch.rand(n_simulations, 1) + torch.arange(s.n_inducing)) / s.n_inducing
    model = OrdinarySvgp(2 * math.pi * start[..., None], len(colours), s.kappas)

    def train_step(x, y, weights, optimisers):
        model.zero_grad()
        (-model.elbo(x[..., None], y, s.noise_variance / weights).sum()).backward()
        for optimiser in optimisers:
            optimiser.step()

    noise = torch.randn(*shape, s.n_samples)
    x, y = colours[:, None] + s.sensory_sds[0] * noise, s.bump_height * torch.exp(-0.5 * noise**2)
    optimisers = model.natural_gradient(1.0), torch.optim.Adam([model.inducing], s.encoding_rate)
    for _ in range(s.encoding_epochs):
        train_step(x, y, torch.full(shape, 1 / len(colours)), optimisers)

    optimisers = (
        model.natural_gradient(s.natural_rate),
        torch.optim.Adam([model.inducing], s.maintenance_rate),
    )
    for _ in range(s.maintenance_steps):
        x = 2 * math.pi * torch.rand(*shape, s.n_rehearsed)
        with torch.no_grad():
            f = model(x[..., None])
            y = torch.normal(f.mean, f.stddev)
        losses = -model.elbo(x[..., None], y, torch.full(shape, s.noise_variance)) / s.n_rehearsed
        delta_m, delta_cued = (
            torch.autograd.grad(loss.sum(), model.inducing, retain_graph=True)[0]
            .flatten(1)
            .norm(dim=1)
            for loss in (losses, losses[:, cued])
        )
        delta_pi = torch.full(shape, s.baseline_relevance)
        delta_pi[:, cued] = delta_cued
        weights = torch.softmax(delta_pi * delta_m[:, None] / s.temperature, dim=1)
        train_step(x, y, weights.clamp(min=1e-6), optimisers)
    return model
