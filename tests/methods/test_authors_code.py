"""Each method against numbers that its authors' code gave. For GCE and MAE, the code is others'."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from authors import FakeTask, assert_same, assert_same_steps, load, pin_blends, started, train

from dat_bench.data.crowds.votes import Votes
from dat_bench.training.device_votes import DeviceVotes


@pytest.mark.parametrize("name", ["gce", "mae", "sce", "nce-rce"])
def test_robust_losses(name):
    theirs = load(name)
    assert_same_steps(train(started(name, FakeTask(theirs)), 0), theirs.steps)


def test_forward_with_the_true_matrix():
    theirs = load("forward-oracle")
    method = started("forward-oracle", FakeTask(theirs, transition=theirs.transition))
    assert_same_steps(train(method, 0), theirs.steps)


def test_forward_finds_the_same_anchors_in_ten_equal_classes():
    theirs = load("forward")
    method = started("forward", FakeTask(theirs))
    assert_same(method.matrix(), theirs.matrix)
    assert_same_steps(train(method, 0), theirs.steps)


def small_loss_step(name, case, **settings):
    # They count epochs from 1, and reach the full rate in the ninth.
    task = FakeTask(case, noise_rate=load(name).noise_rate)
    [step] = train(started(name, task, ramp=9 / 200, **settings), case.epoch - 1)
    return step


def joined(first, second):
    """They step each network on its own loss; we step both on the sum."""
    gradients = [*first.gradients, *second.gradients]
    return SimpleNamespace(loss=first.loss + second.loss, gradients=gradients)


def chosen(step):
    return [each.any(1).nonzero()[:, 0].tolist() for each in step.gradients]


@pytest.mark.parametrize("stage", ["ramp", "plateau"])
def test_coteaching(stage):
    theirs = getattr(load("coteaching"), stage)
    ours = small_loss_step("coteaching", theirs)
    assert chosen(ours) == theirs.chosen.tolist()
    # They divide the mean by the number kept a second time.
    assert_same_steps([ours], [joined(*theirs.steps)], factor=len(theirs.chosen[0]))


@pytest.mark.parametrize("divide_twice", [False, True])
@pytest.mark.parametrize(
    "case", ["warmup", "disputed", "one_disputed", "agreed_early", "agreed_late"]
)
def test_coteaching_plus(case, divide_twice):
    theirs = getattr(load("coteaching-plus"), case)
    settings = {"warmup": theirs.warmup_epochs / 200, "divide_twice": divide_twice}
    ours = small_loss_step("coteaching-plus", theirs, **settings)
    # Their second division is a setting here, and never applies in the warm-up.
    factor = 1 if divide_twice and case != "warmup" else theirs.divisor
    assert_same_steps([ours], [joined(*theirs.steps)], factor)


@pytest.mark.parametrize("stage", ["ramp", "plateau"])
def test_jocor(stage):
    theirs = getattr(load("jocor"), stage)
    ours = small_loss_step("jocor", theirs)
    assert chosen(ours) == theirs.chosen.tolist()
    assert_same_steps([ours], theirs.steps)


def test_mixup(monkeypatch):
    theirs = load("mixup")
    pin_blends(monkeypatch, theirs.blends)
    assert_same_steps(train(started("mixup", FakeTask(theirs)), 0), theirs.steps)


def test_elr():
    theirs = load("elr")
    method = started("elr", FakeTask(theirs))
    assert_same_steps(train(method, 0, 1, 2), theirs.steps)
    assert_same(method.targets, theirs.targets)


def test_elr_plus(monkeypatch):
    theirs = load("elr-plus")
    pin_blends(monkeypatch, theirs.blends)
    # Their averaging ramps by step and ours by epoch, so their steps are those at mid-epoch.
    method = started("elr-plus", FakeTask(theirs, steps_per_epoch=391))
    assert_same_steps(train(method, *theirs.epochs), theirs.steps)
    assert_same(method.histories, [*theirs.targets])
    assert_same([each.head.weight for each in method.averaged], [*theirs.averaged])


@pytest.mark.parametrize("name", ["sop", "sop-plus"])
def test_sop(name):
    theirs = load(name)
    # At any batch size, a sample's u and v move as theirs do at 128.
    scale = 128 / len(theirs.batches[0])
    method = started(name, FakeTask(theirs), lr_u=scale * theirs.lr_u, lr_v=scale * theirs.lr_v)
    method.u, method.v = theirs.u, theirs.v
    assert_same_steps(train(method, 0, 1), theirs.steps)
    assert_same([method.u, method.v], [theirs.last_u, theirs.last_v])


def test_pencil_at_the_edges_of_its_stages():
    theirs = load("pencil")
    # At any batch size, a sample's label moves as theirs does at 128.
    label_lr = theirs.label_lr * 128 / len(theirs.labels)
    method = started("pencil", FakeTask(theirs, epochs=320), label_lr=label_lr)
    assert_same_steps(train(method, *theirs.epochs), theirs.steps)
    assert_same(method.label_logits, theirs.label_logits)


def test_dividemix_warms_up_splits_and_steps(monkeypatch):
    theirs = load("dividemix")
    pin_blends(monkeypatch, theirs.blends)
    torch.manual_seed(0)
    method = started("dividemix", FakeTask(theirs, epochs=300), warmup=10 / 300, penalty=True)
    # Their lambda_u ramps by step and ours by epoch, so their step is the one at epoch 18.5.
    assert_same_steps(train(method, 9, 18), theirs.steps)
    assert_same(method.cleanness, [*theirs.cleanness])


def test_disc_selects_and_steps(monkeypatch):
    theirs = load("disc")
    pin_blends(monkeypatch, theirs.blends)
    method = started("disc", FakeTask(theirs))
    method.thresholds = theirs.thresholds
    for after in theirs.selections:
        train(method, after.epoch)
        for name in ("clean", "hard", "usable", "thresholds"):
            assert_same(getattr(method, name), getattr(after, name))
        assert_same(method.corrected[method.usable], after.corrected)
    assert_same_steps(method.task.descents, theirs.steps)


def test_confident_learning():
    pytest.importorskip("cleanlab")
    theirs = load("confident-learning")
    method = started("confident-learning", FakeTask(theirs))
    kept = theirs.sample_weights.nonzero()[:, 0]
    assert_same(method.kept, kept)
    # Ours are scaled to a mean of 1.
    assert_same(method.weights * theirs.sample_weights[kept].mean(), theirs.sample_weights)


@pytest.mark.parametrize("loss", ["march", "may"])
def test_dat_alternates(loss):
    theirs = load("dat")
    method = started("dat", FakeTask(theirs), loss=loss, schedule="alternating")
    assert_same_steps(train(method, 0), getattr(theirs, loss))


def votes_of(theirs):
    """They hold a label for each sample and annotator, or -1 for none."""
    voted = theirs.answers >= 0
    columns = (each.numpy() for each in (*voted.nonzero().T, theirs.answers[voted]))
    return DeviceVotes(Votes(*columns, theirs.weights.shape[2]), torch.device("cpu"))


def test_crowd_layer():
    theirs = load("crowd-layer")
    # Their mean counts a missing vote as a loss of 0; ours leaves it out.
    factor = theirs.answers.numel() / int((theirs.answers >= 0).sum())
    task = FakeTask(theirs, votes=votes_of(theirs), lr=theirs.lr / factor)
    for step in theirs.steps:
        # Their axes are label, class, annotator.
        step.gradients[1] = step.gradients[1].permute(2, 1, 0).flatten(1)
    assert_same_steps(train(started("crowd-layer", task), 0, 1, 2), theirs.steps, factor)


def test_crowd_em_from_the_networks_predictions():
    theirs = load("crowd-em")
    method = started("crowd-em", FakeTask(theirs, votes=votes_of(theirs)))
    # They count confusions against the network's predictions; we, against the last posterior.
    method.posterior = method.task.logits(method.network).softmax(1)
    voted = (theirs.answers >= 0).float()
    totals = voted.T @ method.posterior
    train(method, 1)
    # They leave the pseudo-counts out of each row's total, and do not normalise the estimate.
    factor = (voted @ (totals / (totals + method.task.num_classes)).log()).exp()
    assert_same(method.posterior, F.normalize(factor * theirs.estimate, p=1))
