"""The theory, checked exactly on small hypothesis classes, and the estimators against it."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn

from dat_bench import UsageError, estimate_divergence
from dat_bench.conformance.toys import epochs, toy_run, weights
from dat_bench.networks.backbones import build_head
from dat_bench.training.diagnostics import divergence_terms, feature_map, vc_term

LINE = np.arange(6.0)[:, None]
SQUARE = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
# Every labelling that a linear head can give those points.
THRESHOLDS = np.array([(LINE[:, 0] >= cut) ^ flip for cut in range(6) for flip in (False, True)])
NOT_XOR = np.array(
    [each for each in product([False, True], repeat=4) if each not in [(0, 1, 1, 0), (1, 0, 0, 1)]]
)


def exact(h, hypotheses, rho, c):
    """Definitions 1 and 2, by enumeration."""
    gaps = (hypotheses[:, None] != hypotheses) @ (c - rho)
    return 2 * ((hypotheses != h) @ (c - rho)).max(), 2 * np.abs(gaps).max()


def linear(weight, bias):
    head = nn.Linear(len(weight), 2)
    head.weight.data = torch.tensor([[0.0] * len(weight), weight])
    head.bias.data = torch.tensor([0.0, bias])
    return head


@pytest.mark.parametrize("seed", range(30))
def test_inequality_10_holds_and_is_the_tighter_one(seed):
    rng = np.random.default_rng(seed)
    hypotheses = [THRESHOLDS, rng.random((9, 6)) < 0.5][seed % 2]
    rho, c = rng.dirichlet(np.ones(6), 2)
    clean, noisy = rng.random((2, 6)) < 0.5
    clean_risk, noisy_risk = (hypotheses != clean) @ c, (hypotheses != noisy) @ rho
    best = clean_risk.argmin()
    for at, h in enumerate(hypotheses):
        one_head, two_heads = exact(h, hypotheses, rho, c)
        bound = clean_risk[best] + noisy_risk[best] + noisy_risk[at] + one_head / 2
        assert clean_risk[at] <= bound + 1e-12
        assert 0 <= one_head <= two_heads + 1e-12


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("points", "hypotheses", "head"),
    [(LINE, THRESHOLDS, linear([1.0], -2.5)), (SQUARE, NOT_XOR, linear([1.0, 1], -1.5))],
    ids=["line", "square"],
)
def test_estimates_come_close_to_exact_values(points, hypotheses, head, seed):
    rng = np.random.default_rng(seed)
    rho, c = rng.dirichlet(np.ones(len(points)), 2)
    h = head(torch.tensor(points).float()).argmax(1).numpy() == 1
    estimate = estimate_divergence(*(rng.choice(points, 20_000, p=p) for p in (rho, c)), head)
    assert (estimate.h, estimate.hh) == pytest.approx(exact(h, hypotheses, rho, c), abs=0.05)


def test_one_distribution_gives_about_zero_even_for_a_head_that_can_overfit():
    torch.manual_seed(0)
    seen, unseen = np.random.default_rng(0).standard_normal((2, 3000, 32))
    estimate = estimate_divergence(seen, unseen, build_head("hidden", 32, 10))
    assert 0 <= estimate.h <= estimate.hh < 0.08


def test_a_known_shift_gives_its_known_value_and_changes_nothing_it_was_given():
    seen, unseen = np.random.default_rng(0).standard_normal((2, 10_000, 2))
    unseen[:, 0] += 1.5
    head = linear([0.0, 0], -1)  # Always class 0, so the best adversary cuts midway.
    before, state = weights(head), torch.get_rng_state()
    with torch.no_grad():
        estimate = estimate_divergence(seen, unseen, head)
    twice_total_variation = 2 * (2 * norm.cdf(0.75) - 1)
    assert (estimate.h, estimate.hh) == pytest.approx([twice_total_variation] * 2, abs=0.05)
    assert torch.equal(weights(head), before)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("unseen", [np.ones((20, 3)), np.ones((3, 2)), np.full((20, 2), np.nan)])
def test_bad_features_are_refused(unseen):
    with pytest.raises(UsageError):
        estimate_divergence(np.ones((20, 2)), unseen, linear([1.0, 1], 0))


def test_vc_term():
    # sqrt(4 / 1000 * (10 ln(200 e) + ln 80)) = sqrt(0.004 * (62.9832 + 4.3820))
    assert vc_term(1000, 10) == pytest.approx(0.519096, abs=1e-5)
    assert vc_term(10, 129) > 1


@pytest.mark.usefixtures("short_divergence_search")
def test_diagnostics_of_a_trained_model():
    run = toy_run(epochs=60, noise="sym:0.4", precision="bf16")
    last = list(epochs(run))[-1]
    terms = divergence_terms(run)
    assert terms["risk_clean"] == pytest.approx(1 - last["test_acc"] / 100, abs=1e-4)
    assert terms["risk_noisy"] < 0.05
    assert terms["divergence"] <= terms["divergence_hh"] <= 2
    roles = feature_map(run)["role"]
    wrong = (run.task.labels.numpy() != run.true_labels).sum()
    assert (roles.count("wrong"), roles.count("test")) == (wrong, 97)
