"""Methods that choose which samples to trust, against numbers that their authors' code gave."""

import pytest
import torch
from authors import (
    FakeTask,
    assert_same,
    assert_same_steps,
    load,
    patterned,
    pin_blends,
    started,
    train,
    with_norms,
)


def positions(mask):
    return mask.nonzero()[:, 0]


def test_cores2_before_in_and_after_its_ramp():
    theirs = load("cores2")
    # Their beta is 2 with any number of classes, here five. Their sieve starts in epoch 31.
    settings = {"beta": 4, "warmup": 0.1, "sieve_from": 0.31}
    # Their ramp stands at 20/29 in epoch 30, and ours is read at mid-epoch.
    method = started("cores2", FakeTask(theirs, epochs=100), ramp=0.29 * 20.5 / 20, **settings)
    for each in theirs.epochs:
        # They divide the learning rate by 1 + beta; we, the loss.
        assert_same_steps(train(method, each.epoch)[-2:], each.steps, 1 / (1 + each.beta))
        assert_same(method.kept, each.kept)


def test_aum_tracks_margins_then_drops(monkeypatch):
    # They mark 1/5 of the samples and we 1/6, which for 19 is three either way.
    theirs, areas = load("aum"), []
    monkeypatch.setattr(torch, "randperm", lambda count: theirs.order)

    def rehearse(tracker, among):
        tracker.start(task)
        train(tracker, *range(1, task.epochs))  # They record no margins in epoch 0.
        areas.append(tracker.sums / tracker.counts)

    task = FakeTask(theirs, epochs=8, rehearse=rehearse)
    method = started("aum", task)
    # They round the logits to float16.
    torch.testing.assert_close(torch.stack(areas), theirs.areas, rtol=0, atol=3e-3)
    assert_same(method.kept, theirs.kept)
    assert_same_steps(train(method, 0), theirs.steps)


def test_ssr_relabels_selects_and_steps(monkeypatch):
    # Each kept class's size divides the largest, which leaves oversampling nothing to draw.
    theirs = load("ssr")
    pin_blends(monkeypatch, theirs.blends)
    torch.manual_seed(0)
    method = started("ssr", FakeTask(theirs, module=lambda build: patterned(build())))
    steps = train(method, 0)
    assert_same(method.labels, theirs.relabelled)
    assert_same(positions(*method.task.logged["kept_share"]), theirs.kept)
    assert_same_steps(with_norms(steps), theirs.steps)


def test_ssr_with_a_looser_vote():
    theirs = load("ssr")
    method = started("ssr", FakeTask(theirs), theta_s=theirs.loose.theta_s)
    train(method, 0)
    assert_same(positions(*method.task.logged["kept_share"]), theirs.loose.kept)


def test_unicon_warms_up_selects_and_steps(monkeypatch):
    # Each class can fill its quota. Where one cannot, they make up the number with sample 0.
    theirs = load("unicon")
    pin_blends(monkeypatch, theirs.blends)
    # Their projector normalises each view apart and ours both together, so both are in eval mode.
    task = FakeTask(theirs, epochs=320, module=lambda build: patterned(build()).eval())
    # Their lambda_u ramps by step and ours by epoch, so their step is the one at epoch 18.5.
    steps = train(started("unicon", task), 9, 18)
    assert_same([positions(each) for each in task.logged["clean_share"]], [*theirs.chosen])
    assert_same_steps(with_norms(steps), theirs.steps)


def test_promix_warms_up():
    theirs = load("promix")
    method = started("promix", FakeTask(theirs, epochs=600), warmup=10 / 600)
    assert_same_steps(train(method, 9), theirs.warmup_steps)


def test_promix_selects_guesses_and_steps(monkeypatch):
    # They draw blends for each head; their pseudo head was given the primary head's again.
    theirs = load("promix")
    pin_blends(monkeypatch, theirs.blends)
    patches = iter(theirs.blends[1::2])

    def fmix_mask(samples, share):
        patch = next(patches)
        assert share == pytest.approx(patch.weight)
        return patch.mask

    monkeypatch.setattr("dat_bench.methods.promix.fmix_mask", fmix_mask)
    # Their ramps run from epoch 0, and ours from the end of the warm-up.
    method = started("promix", FakeTask(theirs, epochs=600), warmup=0)
    method.shares = theirs.shares
    # Their steps are those at mid-epoch, with the momentum of all 196 steps of an epoch.
    steps = train(method, 20, 70, 350)
    assert_same(method.task.logged["kept_share"], [*theirs.chosen])
    assert_same_steps(steps, theirs.steps)
    assert_same(method.shares, theirs.last_shares)
