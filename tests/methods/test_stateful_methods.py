"""Methods with per-sample state or several stages: worked values, and that the state acts."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from dat_bench.conformance.toys import blobs, epochs, finish, toy_run
from dat_bench.methods import METHODS
from dat_bench.methods.confident_learning import sample_weights
from dat_bench.methods.dividemix import clean_probability
from dat_bench.methods.forward import anchor_matrix
from dat_bench.methods.shared.estimation import confident_disagreement
from dat_bench.methods.shared.mixing import MixupPairs

ln = math.log


def transparent(name, labels=(0,), epochs=200, **settings):
    """A method on two classes whose networks hand their inputs back as logits."""
    method = METHODS[name](**settings)
    task = SimpleNamespace(
        labels=torch.tensor(labels),
        num_classes=2,
        epochs=epochs,
        network=nn.Identity,
        descend=lambda loss, *_: loss.item(),
    )
    method.start(task)
    return method


def batch(probabilities, labels=(0,), strong=None):
    logits = torch.tensor(probabilities).log()
    return SimpleNamespace(
        inputs=logits,
        labels=torch.tensor(labels),
        indices=torch.arange(len(labels)),
        weak_view=lambda: logits,
        strong_view=lambda: torch.tensor(strong).log(),
    )


@pytest.fixture
def fixed_blend(monkeypatch):
    """Three quarters of each row, and a quarter of the row across from it."""

    def fixed(self, rows, *_, **__):
        self.weight, self.partners = 0.75, torch.arange(len(rows)).flip(0)

    monkeypatch.setattr(MixupPairs, "__init__", fixed)


def test_blends_follow_beta_and_keep_to_their_mask():
    torch.manual_seed(0)
    rows, among = torch.arange(8.0), torch.tensor([0, 1, 1, 0, 1, 0, 0, 1], dtype=torch.bool)
    blends = [MixupPairs(rows, 2.0) for _ in range(2000)]
    assert np.var([each.weight for each in blends]) == pytest.approx(1 / 20, rel=0.1)
    for _ in range(20):
        blend = MixupPairs(rows, 2.0, favour_own=True, among=among)
        assert blend.weight >= 0.5
        assert sorted(blend.partners[among].tolist()) == [1, 2, 4, 7]


def test_mixup(fixed_blend):
    # Odds of 16 and 1 blend to odds of 8 and 2.
    loss = transparent("mixup").step(batch([[16.0, 1], [1, 1]], [0, 1]))
    first, second = 0.75 * ln(9 / 8) + 0.25 * ln(9), 0.75 * ln(3) + 0.25 * ln(3 / 2)
    assert loss == pytest.approx((first + second) / 2)


def test_elr_updates_its_target_before_the_loss():
    method = transparent("elr", beta=0.7, weight=3)
    for mass in (0.3, 0.51):
        expected = -ln(0.8) + 3 * ln(1 - mass * (0.8**2 + 0.2**2))
        assert method.step(batch([[0.8, 0.2]])) == pytest.approx(expected, abs=1e-5)


def test_elr_plus_is_taught_by_the_other_networks_average(fixed_blend):
    method = transparent("elr-plus", beta=0.7, weight=3)
    method.decay, method.averaged[1] = 0, lambda _: torch.tensor([[0.4, 0.6]]).log()
    expected = -ln(0.8) + 3 * ln(1 - 0.3 * (0.4 * 0.8 + 0.6 * 0.2))
    assert method.teach(0, batch([[0.8, 0.2]])) == pytest.approx(expected, abs=1e-5)
    assert not method.histories[1].any()


@pytest.mark.parametrize("name", ["sop", "sop-plus"])
def test_sop(name):
    method = transparent(name)
    method.u, method.v = torch.tensor([[0.5]]), torch.tensor([[0.9, 0.2]])
    # p + U - V = (0.3 + 0.25, 0.7 - 0.04); one-hot guess + U - V - label = (-0.75, 0.96).
    expected = -ln(0.55 / 1.21) + 0.75**2 + 0.96**2
    if name == "sop-plus":
        expected += 0.9 * (0.3 * ln(0.6) + 0.7 * ln(1.4)) - 0.1 * ln(0.55 * 0.66 / 1.21**2) / 2
    assert method.step(batch([[0.3, 0.7]], strong=[[0.5, 0.5]])) == pytest.approx(expected)
    assert method.v[0].tolist() == pytest.approx([0.9, 0.2 + 10 / 128 * 2 * 0.96 * 0.4])
    if name == "sop":
        assert method.u.item() == pytest.approx(0.5 + 10 / 128 * (1 / 0.55 - 1 / 1.21 + 1.5))


def test_pencils_three_stages():
    method = transparent("pencil", epochs=320)
    method.label_logits = torch.tensor([[0.75, 0.25]]).log()
    kl = (0.5 * ln(0.5 / 0.75) + 0.5 * ln(0.5 / 0.25)) / 2
    compatibility = ln(1 + math.exp(-0.5))
    stages = {69: ln(2), 200: kl, 70: kl + 0.4 * compatibility + 0.1 * ln(2) / 2}
    for method.epoch, expected in stages.items():
        assert method.step(batch([[0.5, 0.5]])) == pytest.approx(expected)
    slope = (0.75 - 0.5) / 2 - 0.4 * 2 * 0.75 * 0.25 / (1 + math.exp(0.5))
    assert method.label_logits[0, 0].item() == pytest.approx(ln(0.75) - 600 / 128 * slope)


def test_dividemix(monkeypatch):
    monkeypatch.setattr(MixupPairs, "__call__", lambda _, rows: rows)
    method = transparent("dividemix")
    method.cleanness, method.unlabelled_weight = [None, torch.tensor([0.5])], 25
    # Refined (0.75, 0.25) sharpens to (0.9, 0.1); guessed (0.25, 0.75) to (0.1, 0.9).
    loss = method.mix_match(0, batch([[0.5, 0.5]]), batch([[0.25, 0.75]]))
    prior = 0.5 * ln(0.5 / 0.375) + 0.5 * ln(0.5 / 0.625)
    assert loss == pytest.approx(ln(2) + 25 * 0.15**2 + prior)


def test_dividemix_trusts_the_small_losses():
    losses = torch.cat([torch.linspace(0, 0.2, 50), torch.linspace(2, 3, 30)])
    assert (clean_probability(losses) > 0.5).tolist() == [True] * 50 + [False] * 30


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_dividemix_survives_an_empty_side(share, monkeypatch):
    stand_in = "dat_bench.methods.dividemix.clean_probability"
    monkeypatch.setattr(stand_in, lambda losses: torch.full_like(losses, share))
    scores, _ = finish(toy_run("dividemix"))
    assert all(math.isfinite(each["loss"]) for each in scores)


def test_disc_sorts_samples_then_moves_thresholds_and_weighs_each_set(monkeypatch):
    monkeypatch.setattr(MixupPairs, "__call__", lambda _, rows: rows)
    labels = [0] * 4
    method = transparent("disc", labels)
    weak, strong = (
        [[p, 1 - p] for p in each] for each in ([0.9, 0.6, 0.1, 0.25], [0.8, 0.2, 0.1, 0.25])
    )
    method.latest, method.thresholds = torch.tensor([weak, strong]), torch.full((2, 4), 0.3)
    method.select()
    assert method.clean.tolist() == [True, False, False, False]
    assert method.hard.tolist() == [False, True, False, False]
    assert method.usable.tolist() == [True, True, True, False]
    assert method.corrected[:3].tolist() == [0, 0, 1]
    assert method.thresholds[0, 0].item() == pytest.approx(0.99 * 0.3 + 0.01 * 0.9)

    method.warming = False
    clean, hard = -ln(0.9 * 0.8), (2 - 0.6**0.7 - 0.2**0.7) / 0.7
    mixed = -ln(0.9 * 0.6 * 0.9 * 0.8 * 0.2 * 0.9) / 3
    assert method.step(batch(weak, labels, strong)) == pytest.approx((clean + hard) / 4 + mixed)
    method.clean = method.hard = method.usable = torch.zeros(4, dtype=torch.bool)
    assert method.step(batch(weak, labels, strong)) == 0


def test_anchors_skip_outliers_and_empty_classes():
    first = torch.tensor([0.99, 0.7, 0.6, 0.55, 0.4, 0.3, 0.2, 0.01])
    probabilities = torch.stack([first, 1 - first, torch.zeros(8)], 1)
    found = anchor_matrix(probabilities, torch.tensor([0] * 4 + [1] * 4), skip=0.3)
    torch.testing.assert_close(found, torch.tensor([[0.7, 0.3, 0], [0.2, 0.8, 0], [0, 0, 1]]))


def test_forward_estimates_pair_noise_the_right_way_round():
    method = toy_run(
        "forward", dataset=blobs(count=2000), noise="pair:0.3", epochs=4, batch_size=128
    ).method
    expected = 0.7 * torch.eye(4) + 0.3 * torch.eye(4).roll(1, 1)
    torch.testing.assert_close(method.log_columns.exp().T, expected, atol=0.15, rtol=0)


def test_confident_learning_drops_wrong_labels_and_restores_their_class():
    true = torch.tensor([0] * 100 + [2] * 100)  # Class 1 has no samples.
    labels = torch.where(torch.arange(200) < 20, 2, true)
    weights = sample_weights(0.9 * F.one_hot(true) + 0.1 / 3, labels)
    assert weights.tolist() == pytest.approx([0] * 20 + [1 / 0.8] * 80 + [1] * 100, rel=0.02)


def test_confident_learning_ranks_labels_as_cleanlab_does(monkeypatch):
    rank, seen = pytest.importorskip("cleanlab.rank"), []
    monkeypatch.setattr(
        "dat_bench.methods.confident_learning.sample_weights",
        lambda *arguments: seen.extend(arguments) or sample_weights(*arguments),
    )
    method = toy_run("confident-learning", {"folds": 2}, epochs=2).method
    probabilities, labels = (each.numpy() for each in seen)
    quality = rank.get_label_quality_scores(labels, probabilities)
    assert method.label_scores().numpy() == pytest.approx(-quality)


def test_confident_disagreement_counts_only_confident_samples():
    first = torch.tensor([0.9, 0.9, 0.9, 0.1, 0.55, 0.1, 0.1, 0.1, 0.1, 0.1])
    labels = torch.tensor([0] * 5 + [1] * 5)
    # Thresholds are 0.67 and 0.9, so 0.55 is unclaimed: one in four of label 0 is disputed.
    assert confident_disagreement(torch.stack([first, 1 - first], 1), labels) == pytest.approx(
        0.125
    )


@pytest.mark.parametrize("rate", [0, 0.2, 0.5])
def test_an_unknown_noise_rate_is_estimated_and_never_taken_as_zero(rate):
    dataset = replace(blobs(count=2000), labels_are_true=False)
    run = toy_run("coteaching", dataset=dataset, noise=f"sym:{rate}", batch_size=128)
    assert run.task.noise_rate is None
    assert run.method.rate == pytest.approx(rate, abs=0.06)


@pytest.mark.parametrize(
    "name",
    ["sop", "sop-plus", "elr", "elr-plus", "disc", "pencil", "dividemix", "dat", "dat-adaptive"],
)
def test_in_30_epochs_it_memorises_less_than_ce(name):
    ours, plain = (finish(toy_run(each, epochs=30))[0][-1]["memorised"] for each in (name, "ce"))
    assert ours < plain - 5


def test_adaptive_beta_starts_at_zero_and_follows_the_noise():
    def betas(noise):
        run = toy_run("dat-adaptive", dataset=blobs(count=600), noise=noise, epochs=12)
        return [run.method.beta for _ in epochs(run)]

    clean, noisy = betas("clean"), betas("sym:0.5")
    assert (noisy[0], clean[-1]) == (0, 0)
    assert noisy[-1] == pytest.approx(0.5 * 120, abs=20)
