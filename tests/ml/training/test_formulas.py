"""Each formula of docs/method.md, worked out again by hand."""

import math

import pytest
import torch
from scipy import stats
from torch import nn
from torch.testing import assert_close

from ml.models.weights import Weights
from ml.networks.backbones import untouched_sface
from ml.training.methods.learner import Learner
from ml.training.methods.muon import orthogonalise
from ml.training.methods.posteriors import BayesByBackprop, Ivon, learning_rule
from ml.training.methods.priors import Gaussian, ScaleMixture
from ml.training.options import Method, Mining, Options
from ml.training.siamese import doubt_loss
from ml.training.triplets import Triplets, mine, triplet_loss


@pytest.fixture
def normal():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator, dtype=torch.float64)


def gaussian(mean, sigma):
    return Gaussian(*(torch.as_tensor(value, dtype=torch.float64) for value in (mean, sigma)))


@pytest.mark.parametrize(("negative", "loss"), [(0.4, 0.3), (0.6, 0.1), (0.7, 0), (2, 0)])
def test_the_triplet_loss_is_zero_from_the_margin_on(negative, loss):
    points = torch.tensor([[0, 0], [0.3, 0.4], [0, negative]])
    triplets = Triplets(*torch.arange(3).split(1))
    assert triplet_loss(points, triplets, 0.2).item() == pytest.approx(loss, abs=1e-6)


def test_each_mining_mode_picks_its_own_negatives():
    points = torch.tensor([[0.0], [0.5], [-0.3], [-0.6], [-2]])
    people, generator = torch.tensor([0, 0, 1, 2, 3]), torch.Generator().manual_seed(0)

    def negatives(mining):
        return {mine(points, people, mining, 0.2, generator).negatives[0].item() for _ in range(40)}

    assert [negatives(one) for one in (Mining.HARD, Mining.SEMI_HARD, Mining.RANDOM)] == [
        {2},
        {3},
        {2, 3, 4},
    ]
    alone = mine(points, torch.arange(5), Mining.HARD, 0.2, generator)
    assert triplet_loss(points, alone, 0.2) == 0


@pytest.mark.parametrize(
    ("method", "decay"), [(Method.MLE, 0), (Method.MAP, 1 / (0.3**2 * 50 / 0.5))]
)
def test_map_adds_weight_decay_toward_the_pretrained_weights(method, decay):
    network, options = nn.Sequential(nn.Linear(2, 2)), Options(method=method, temperature=0.5)
    learner = Learner(network, untouched_sface(), options, photos=50)
    offset = learner.points["change:0.bias"]
    offset.data += 2
    learner.step(3 * sum(point.sum() for point in learner.points.values()), [{}], rate=1e-3)
    assert_close(offset.grad, torch.full((2,), 3 + 2.0 * decay))


def test_an_earlier_posterior_is_the_start_and_the_prior():
    network = nn.Sequential(nn.Linear(2, 2))
    names = ("in:0.weight", "out:0.weight")
    mean, rho = ({name: torch.full((2,), value).numpy() for name in names} for value in (0.1, -3.0))
    earlier = Weights(untouched_sface().backbone, mean=mean, rho=rho)
    learner = Learner(network, earlier, Options(learn="none"), photos=1)
    for posterior in learner.random.values():
        assert_close(posterior.sigma, torch.full((2,), math.log1p(math.exp(-3))))
        assert posterior.penalty(torch.tensor([0.3, -0.2])).item() == pytest.approx(0, abs=1e-7)


def test_the_scale_mixture_density(normal):
    w, prior = normal(20), ScaleMixture(gaussian(0, 1), gaussian(0, 0.1), wide_share=0.25)
    expected = 0.25 * stats.norm.pdf(w, 0, 1) + 0.75 * stats.norm.pdf(w, 0, 0.1)
    assert prior.log_density(w).exp().numpy() == pytest.approx(expected)


def test_autograd_gives_the_gradients_of_bayes_by_backprop(normal):
    prior, batches = ScaleMixture(gaussian(0, 1), gaussian(0, 0.2), wide_share=0.5), 4
    posterior = BayesByBackprop(Gaussian(normal(6), normal(6).abs() + 0.1), prior, batches)
    noise, target = normal(6), normal(6)
    w = posterior.draw(noise)
    (posterior.penalty(w) + (w - target).square().sum()).backward()

    mu, rho, w = posterior.mean.detach(), posterior.rho.detach(), w.detach()
    sigma = (1 + rho.exp()).log()
    assert_close(w, mu + sigma * noise)
    wide, narrow = (torch.tensor(stats.norm.pdf(w, 0, s)) for s in (1, 0.2))
    prior_slope = -w * (wide + narrow / 0.2**2) / (wide + narrow)
    by_w = (-(w - mu) / sigma**2 - prior_slope) / batches + 2 * (w - target)
    by_mu = (w - mu) / sigma**2 / batches
    by_rho = ((w - mu) ** 2 / sigma**3 - 1 / sigma) / (1 + (-rho).exp()) / batches
    assert_close(posterior.mean.grad, by_w + by_mu)
    assert_close(posterior.rho.grad, by_w * noise / (1 + (-rho).exp()) + by_rho)


def test_the_learning_rule_with_a_fixed_covariance_is_gradient_descent(normal):
    x, y, mean = normal(10, 3), normal(10), normal(3)
    weight, unit = mean.clone().requires_grad_(), torch.ones(3, dtype=torch.float64)
    descent = torch.optim.SGD([weight], lr=0.01)
    for _ in range(20):
        gradient = x.T @ (x @ mean - y)
        mean, _ = learning_rule(mean, unit, gradient, normal(3), mean_rate=0.01, precision_rate=0)
        descent.zero_grad()
        (0.5 * (x @ weight - y).square().sum()).backward()
        descent.step()
        assert_close(mean, weight.detach())


def _regress(mean, precision, x, y, start):
    """One whole step from `start`, for unit noise and a prior of (mean, precision)."""
    gradient = x.T @ (x @ start - y) + precision * (start - mean)
    curvature = x.square().sum(0) + precision
    return learning_rule(start, 7 * precision, gradient, curvature, mean_rate=1, precision_rate=1)


def test_one_step_of_the_rule_solves_linear_regression_at_once_or_in_any_order(normal):
    # Orthogonal columns make the exact posterior diagonal.
    parts = [(torch.linalg.qr(normal(8, 3)).Q * normal(3), normal(8)) for _ in range(3)]
    x, y = (torch.cat(column) for column in zip(*parts, strict=True))
    prior = torch.zeros(3).double(), torch.full((3,), 2.0).double()
    precision = x.T @ x + torch.diag(prior[1])
    exact = torch.linalg.solve(precision, x.T @ y), precision.diag()
    assert_close(_regress(*prior, x, y, normal(3)), exact)
    for order in (parts, parts[::-1]):
        belief = prior
        for part in order:
            belief = _regress(*belief, *part, normal(3))
        assert_close(belief, exact)


def test_ivon_finds_the_posterior_of_a_quadratic_loss(normal):
    curvature, centre, evidence = torch.tensor([0.5, 4.0]).double(), torch.tensor([1.0, -1]), 10
    ivon = Ivon(gaussian([0, 0], 0.3), gaussian([0, 0], 1), evidence)
    for _ in range(4000):
        w = ivon.draw(normal(2))
        (0.5 * curvature * (w - centre) ** 2).sum().backward()
        ivon.update(*ivon.estimates([w]), rate=0.01)
    precision = evidence * curvature + 1
    assert_close(ivon.sigma, precision.rsqrt(), rtol=0.1, atol=0)
    assert_close(ivon.mean, evidence * curvature * centre / precision, rtol=0.1, atol=0)


def test_the_doubt_loss_is_least_when_spread_follows_error(normal):
    noise = normal(3, 1, 4)
    noise -= noise.mean(0)
    errors, target = torch.tensor([[0.1], [0.5]]).double() * torch.eye(4)[0], torch.zeros(2, 4)
    matched = (errors.square().sum(1, keepdim=True) + 0.01).sqrt()
    assert doubt_loss(errors + noise * matched, target).item() == pytest.approx(0, abs=1e-6)
    assert doubt_loss(errors + noise * matched.flip(0), target) > 0.5


def test_orthogonalising_keeps_directions_and_evens_their_sizes(normal):
    matrix = normal(12, 5) * torch.tensor([10, 3, 1, 1, 0.5])
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    assert_close(u.T @ orthogonalise(matrix) @ v.T, torch.eye(5).double(), atol=0.35, rtol=0)
