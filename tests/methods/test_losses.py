"""Losses against values worked out by hand or with scipy."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import entropy

from dat_bench.conformance.toys import blobs, toy_run
from dat_bench.methods import METHODS, Method, register, setting
from dat_bench.methods.shared.discrepancy import DISCREPANCIES
from dat_bench.methods.shared.small_loss import exchanged_loss

P = np.array([[0.5, 0.25, 0.25], [0.1, 0.2, 0.7]])
Q = np.array([[0.2, 0.6, 0.2], [0.3, 0.3, 0.4]])
LABELS = torch.tensor([0, 1])


def logits(probabilities):
    return torch.tensor(np.log(probabilities) + 3)


def test_cross_entropy():
    assert METHODS["ce"]().loss(logits(P), LABELS).tolist() == pytest.approx([0.693147, 1.609438])


@pytest.mark.parametrize(
    ("q", "expected"), [(0.7, [0.549183, 0.965527]), (1, [0.5, 0.8]), (1e-7, [0.693147, 1.609438])]
)
def test_gce_runs_from_cross_entropy_to_absolute_error(q, expected):
    assert METHODS["gce"](q=q).loss(logits(P), LABELS).tolist() == pytest.approx(expected, abs=1e-5)


RCE = 9.210340 * np.array([0.5, 0.8])
NCE = [math.log(0.5) / math.log(0.5 * 0.25 * 0.25), math.log(0.2) / math.log(0.1 * 0.2 * 0.7)]


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("mae", {}, [0.5, 0.8]),
        ("sce", {"alpha": 0.1, "beta": 2}, 0.1 * np.array([0.693147, 1.609438]) + 2 * RCE),
        ("nce-rce", {"alpha": 3, "beta": 0.5}, 3 * np.array(NCE) + 0.5 * RCE),
        # 0.7 of the label's loss, and 0.1 of each class's.
        ("label-smoothing", {"epsilon": 0.3}, [0.485203 + 0.346574, 1.126607 + 0.426870]),
    ],
)
def test_robust_losses(name, settings, expected):
    loss = partial(METHODS[name](**settings).loss, labels=LABELS)
    assert loss(logits(P)).tolist() == pytest.approx(expected, abs=1e-5)
    assert torch.autograd.gradcheck(loss, logits(P).requires_grad_())


def test_forward_mixes_probabilities_down_a_column_of_the_true_matrix():
    method = toy_run("forward-oracle", dataset=blobs(classes=3), noise="pair:0.4").method
    # Label 0 comes from classes 0 and 2; label 1 from classes 1 and 0.
    expected = -np.log([0.6 * 0.5 + 0.4 * 0.25, 0.6 * 0.2 + 0.4 * 0.1])
    assert method.loss(logits(P), LABELS).tolist() == pytest.approx(expected)


def test_jocor_ranks_by_the_joint_loss():
    method = METHODS["jocor"](agreement=0.9)
    method.forget = 0.5
    symmetric_kl = entropy(P, Q, axis=1) + entropy(Q, P, axis=1)
    joint = -0.1 * np.log([0.5 * 0.2, 0.2 * 0.3]) + 0.9 * symmetric_kl
    assert joint[1] < joint[0]  # Although CE alone would keep the first.
    assert method.loss([logits(P), logits(Q)], LABELS).item() == pytest.approx(joint[1])


@pytest.mark.parametrize("early", [True, False])
def test_coteaching_plus_learns_from_disagreement_through_a_second_softmax(early):
    method = METHODS["coteaching-plus"]()
    method.forget, method.early = 0.5, early
    twice = [-np.log(softmax(each, 1)[[0, 1], [0, 1]]) for each in (P, Q)]
    # They disagree on the first sample alone. Half of one is none, so it is kept.
    assert method.loss([logits(P), logits(Q)], LABELS).item() == pytest.approx(sum(twice)[0])
    agreed = method.loss([logits(P), logits(P)], LABELS).item()
    assert agreed == pytest.approx(2 * twice[0].mean() if early else 0)


def test_coteaching_learns_from_the_peers_choice():
    first = torch.tensor([1.0, 2, 3, 4], requires_grad=True)
    second = torch.tensor([40.0, 10, 30, 20], requires_grad=True)
    loss = exchanged_loss(first, second, 2)
    loss.backward()
    assert loss.item() == (2 + 4) / 2 + (40 + 10) / 2
    assert first.grad.tolist() == [0, 0.5, 0, 0.5]
    assert second.grad.tolist() == [0.5, 0.5, 0, 0]


@pytest.mark.parametrize(("size", "forget", "kept"), [(128, 0.45, 70), (20, 0.9, 2), (5, 1, 1)])
def test_coteaching_keeps_the_floor_and_at_least_one(size, forget, kept):
    tied = torch.ones(size, requires_grad=True)
    method = METHODS["coteaching"]()
    method.forget = forget
    exchanged_loss(tied, torch.ones(size), method.kept(size)).backward()
    assert tied.grad.count_nonzero() == kept


@pytest.mark.parametrize(
    ("settings", "noise", "rate"),
    [({}, "sym:0.4", 0.4), ({}, "uniform:0.4", 0.3), ({"noise_rate": 0.1}, "clean", 0.1)],
)
def test_coteaching_ramps_to_the_expected_share_of_wrong_labels(settings, noise, rate):
    method = toy_run("coteaching", settings | {"ramp": 0.05}, noise=noise, epochs=200).method
    for epoch, share in [(0, 0.1), (4, 0.5), (9, 1), (150, 1)]:
        next(method.steps(epoch))
        assert method.forget == pytest.approx(share * rate)
    assert method.privileges() == (set() if settings else {"noise_rate"})


def authors_formula(axis):
    a, b = softmax(np.log(P), axis), softmax(np.log(Q), axis)
    big_a, big_b = softmax(a, 1), softmax(b, 1)
    divergence = (entropy(big_a, big_b, axis=1) + entropy(big_b, big_a, axis=1)).sum()
    return divergence - np.mean(a * np.log(a + 1e-6)) - np.mean(b * np.log(b + 1e-6))


JSD = np.mean(jensenshannon(P, Q, axis=1) ** 2)
ENTROPIES = np.mean(entropy(P, axis=1) + entropy(Q, axis=1))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("paper", JSD + ENTROPIES),
        ("jsd", JSD),
        ("entropy", ENTROPIES),
        ("march", authors_formula(axis=1)),
        ("may", authors_formula(axis=0)),
    ],
)
def test_discrepancies(name, expected):
    first, second = logits(P).requires_grad_(), logits(Q).requires_grad_()
    assert DISCREPANCIES[name](first, second).item() == pytest.approx(expected)
    assert torch.autograd.gradcheck(DISCREPANCIES[name], (first, second))


def test_certain_heads_that_disagree_are_ln_2_apart_with_finite_gradients():
    first = torch.tensor([[500.0, -500]], requires_grad=True)
    loss = DISCREPANCIES["paper"](first, -first)
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2))
    assert first.grad.isfinite().all()


def test_a_subclass_may_change_a_default_and_keeps_its_bounds():
    class Gentle(METHODS["gce"]):
        q = 0.2
        extra: int = setting(3, ge=1)

    assert Gentle(extra="4").settings == {"q": 0.2, "extra": 4}
    with pytest.raises(ValueError, match="less than or equal to 1"):
        Gentle(q=2)


@pytest.mark.parametrize("name", ["ce", "../up", "Upper", "recipe"])
def test_a_taken_or_unsafe_name_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        register(name)(type("Mine", (Method,), {}))
