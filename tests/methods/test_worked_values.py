"""Losses, votes and masks against values worked out by hand, or by a plain loop."""

from math import e, log, sqrt
from types import SimpleNamespace

import pytest
import torch
from authors import FakeTask, started, train

from dat_bench.methods import METHODS
from dat_bench.methods.aum import margins
from dat_bench.methods.glc import mean_predictions
from dat_bench.methods.shared.fmix import fmix_mask
from dat_bench.methods.shared.selection import masked_mean, smallest_in_each_class
from dat_bench.methods.ssr import balanced_votes, oversampled
from dat_bench.methods.unicon import contrastive_loss

LOGITS = torch.tensor([[1 / 2, 1 / 4, 1 / 4], [1 / 8, 1 / 8, 3 / 4]]).log() + 3
LABELS = torch.tensor([0, 1])


def near(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_agce():
    losses = METHODS["agce"](a=1, q=2).loss(LOGITS, LABELS)
    assert losses.tolist() == near([(4 - 1.5**2) / 2, (4 - 1.125**2) / 2])


def test_anl_ce():
    floor = log(1e-7)
    # The first row's logarithms are -1, -2 and -2 times ln 2.
    first = 2 * 1 / 5 + 3 * (1 - (-log(2) - floor) / (-5 * log(2) - 3 * floor))
    # The second row's label is below the floor, so its negative loss is 1.
    second = 2 * (40 + log(2)) / (40 + 3 * log(2)) + 3
    logits = torch.stack([LOGITS[0], torch.tensor([0.0, -40, 0])])
    assert METHODS["anl-ce"](alpha=2, beta=3).loss(logits, LABELS).tolist() == near([first, second])


def test_anl_ce_has_an_l1_penalty_in_place_of_weight_decay():
    task = FakeTask(SimpleNamespace(labels=LABELS, weights=[torch.tensor([[1.0, -2], [0, 4]])]))
    method = started("anl-ce", task, alpha=0, beta=0, delta=0.5)
    assert train(method, 0)[0].loss == near(3.5)
    assert task.configured == {method.network: {"weight_decay": 0}}


def test_logitclip_scales_only_logits_above_tau():
    # A norm of 5 becomes 1/2, which gives 0.3 and 0.4. A norm of 1 stays.
    losses = METHODS["logitclip"](tau=2).loss(torch.tensor([[3, 4], [0.6, 0.8]]), LABELS)
    assert losses.tolist() == near([log(1 + e**0.1), log(1 + e**-0.2)])


def test_gjs_is_the_scaled_mean_divergence_from_the_mixture():
    first, second = torch.tensor([[[0.5, 0.5]], [[0.25, 0.75]]]).log()
    # With weights of 0.2, 0.4 and 0.4, the mixture is (0.5, 0.5): the first view adds nothing.
    divergence = 0.2 * log(2) + 0.4 * (0.25 * log(0.5) + 0.75 * log(1.5))
    loss = METHODS["gjs"](pi=0.2).loss(first, second, LABELS[:1])
    assert loss.item() == near(divergence / (-0.8 * log(0.8)))


def test_cores2_sieves_and_then_counts_only_kept_labels_in_its_prior():
    task = FakeTask(SimpleNamespace(labels=LABELS, weights=[LOGITS]), epochs=10)
    # For three classes, the regulariser's weight is 1.5.
    method = started("cores2", task, beta=5, warmup=0, ramp=0.1, sieve_from=0)
    first, second = train(method, 5, 6)
    assert method.kept.tolist() == [True, False]
    # The prior is (1/2, 1/2, 0), and then (1, 0, 0).
    assert first.loss == near((log(2) - 1.5 * (log(2) + log(4)) / 2) / 2.5)
    assert second.loss == near((log(2) - 1.5 * log(2)) / 2.5)


def test_contrastive_loss_pairs_each_row_with_its_other_view():
    projections = torch.tensor([[2.0, 0], [0, 3], [1, 0], [1, 1]])
    # Cosines of 1, 1/sqrt(2) and 0, over a temperature of 1/2.
    same, slant = e**2, e ** sqrt(2)
    shares = [same / (same + slant + 1), slant / (slant + 2), same / (same + slant + 1), 1 / 3]
    assert contrastive_loss(projections, 0.5).item() == near(-sum(map(log, shares)) / 4)


def test_promix_guesses_only_where_both_networks_are_sure_and_agree():
    method = METHODS["promix"](tau=0.9)
    method.guessing, method.small_loss = True, torch.zeros(2, 5, dtype=torch.bool)
    # Each network's probability of class 1. Every label is 0.
    p = torch.tensor([[0.95, 0.95, 0.8, 0.95, 0.05], [0.95, 0.8, 0.95, 0.05, 0.5]])
    batch = SimpleNamespace(indices=torch.arange(5), labels=torch.zeros(5, dtype=torch.long))
    clean, chosen = method.reliable(0, batch, torch.stack([1 - p, p], 2))
    assert clean.tolist() == [False, False, False, False, True]
    assert chosen.tolist() == [True, False, False, False, True]


def test_margins():
    logits = torch.tensor([[3.0, 1, 2], [3, 1, 2], [-5, -1, -3], [4, 4, 0]])
    assert margins(logits, torch.tensor([0, 1, 1, 0])).tolist() == [1, -2, 2, 0]


def test_glc_averages_by_class_and_leaves_an_unseen_class_its_label():
    probabilities = torch.tensor([[0.5, 0.25, 0.25], [0.125, 0.125, 0.75], [0.25, 0.75, 0]])
    matrix = mean_predictions(probabilities, torch.tensor([0, 2, 0]))
    assert matrix.tolist() == [[0.375, 0.5, 0.125], [0, 1, 0], [0.125, 0.125, 0.75]]


@pytest.mark.parametrize("pairs_at_once", [1, 100])
def test_votes_go_by_angle_and_are_divided_by_class_size(pairs_at_once, monkeypatch):
    monkeypatch.setattr("dat_bench.methods.ssr._PAIRS_AT_ONCE", pairs_at_once)
    # At about 0, 27, 45, 90 and 180 degrees. The fourth would win on length alone.
    bank = torch.tensor([[1.0, 0], [2, 1], [1, 1], [0, 50], [-1, 0]])
    features, labels = torch.tensor([[3.0, 1], [-1, 5]]), torch.tensor([0, 0, 1, 0, 0])
    votes = balanced_votes(features, bank, labels, classes=3, k=2)
    assert votes.tolist() == [[2 / 4, 0, 0], [1 / 4, 1, 0]]


def test_oversampling_repeats_the_rarer_labels():
    torch.manual_seed(0)
    indices = oversampled(torch.arange(10, 17), torch.tensor([0, 3, 0, 1, 0, 1, 0]))
    assert indices.tolist() == [10, 11, 11, 11, 11, 12, 13, 13, 14, 15, 15, 16]


def test_oversampling_rounds_a_fraction_up_as_often_as_it_says():
    torch.manual_seed(0)
    labels = torch.tensor([0] * 900 + [1] * 400)
    times = oversampled(torch.arange(1300), labels).bincount()
    assert set(times[:900].tolist()) == {1}
    assert set(times[900:].tolist()) == {2, 3}
    assert times[900:].sum().item() == pytest.approx(900, abs=35)  # Four standard deviations.


@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_smallest_in_each_class_equals_a_plain_loop(count):
    torch.manual_seed(count)
    for size in range(1, 40):
        # Few values, so that many tie; and only even labels, so that some classes are empty.
        values, labels = (
            torch.randint(5, (size,)).tolist(),
            (2 * torch.randint(4, (size,))).tolist(),
        )
        expected = []
        for label in set(labels):
            members = [index for index in range(size) if labels[index] == label]
            expected += sorted(members, key=values.__getitem__)[:count]
        mask = smallest_in_each_class(torch.tensor(values).float(), torch.tensor(labels), count)
        assert mask.nonzero()[:, 0].tolist() == sorted(expected)


SHAPES = [((2, 3, 32, 32), (32, 32)), ((2, 1, 15, 28), (15, 28)), ((2, 301), (301,))]


@pytest.mark.parametrize(("batch", "shape"), SHAPES)
def test_an_fmix_mask_covers_its_share(batch, shape):
    torch.manual_seed(0)
    for share in [0, 1, *torch.rand(10).tolist()]:
        mask = fmix_mask(torch.empty(batch), torch.tensor(share))
        assert mask.shape == shape
        assert abs(mask.sum().item() - share * mask.numel()) < 1


@pytest.mark.parametrize(("batch", "shape"), SHAPES)
def test_fmix_masks_are_large_patches_that_fall_anywhere(batch, shape):
    torch.manual_seed(0)
    masks = torch.stack([fmix_mask(torch.empty(batch), torch.tensor(0.5)) for _ in range(60)])
    for axis, side in enumerate(shape, 1):
        # A line crosses about two edges. Through scattered values it would cross side / 2.
        assert masks.diff(dim=axis).float().mean() * side < 3
    assert masks.any(0).all()
    assert not masks.all(0).any()


def test_masked_mean_of_numbers_and_of_rows():
    rows, mask = torch.tensor([[1.0, 2], [30, 40], [5, 8]]), torch.tensor([True, False, True])
    assert masked_mean(rows, mask).tolist() == [3, 5]
    assert masked_mean(rows[:, 0], mask) == 3


def test_masked_mean_of_an_empty_mask_is_0_and_moves_nothing():
    values = torch.tensor([1.0, 2], requires_grad=True)
    mean = masked_mean(values, torch.tensor([False, False]))
    mean.backward()
    assert mean == 0
    assert values.grad.tolist() == [0, 0]
