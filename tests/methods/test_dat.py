"""Which parameters each of DAT's steps moves, and which way. Plain SGD keeps that sharp."""

import copy

import pytest
import torch
import torch.nn.functional as F

from dat_bench.conformance.toys import toy_run, weights
from dat_bench.methods.shared.discrepancy import DISCREPANCIES

LR = 0.01
PLAIN_SGD = {"optimizer": "sgd", "momentum": 0, "lr": LR}


def parts(method):
    return {"g": method.network.body, "h": method.network.head, "adversary": method.adversary}


def updates(run, step):
    """Take the step, noting before each update the networks, and after it what moved."""
    seen, descend = [], run.task.descend

    def watched(loss, *modules):
        before = copy.deepcopy(parts(run.method))
        result = descend(loss, *modules)
        change = {
            name: weights(now) - weights(before[name]) for name, now in parts(run.method).items()
        }
        seen.append((before, {name: each for name, each in change.items() if each.any()}))
        return result

    run.task.descend = watched
    step.function(*step.batches)
    run.task.descend = descend
    return seen


def assert_moved(update, names, loss_of, factor):
    """Exactly `names` moved, by `factor` times the gradient at the weights before the update."""
    before, moved = update
    assert list(moved) == names
    for name in names:
        grads = torch.autograd.grad(loss_of(**before), list(before[name].parameters()))
        expected = factor * torch.cat([each.flatten() for each in grads])
        torch.testing.assert_close(moved[name], expected, atol=2e-7, rtol=1e-3)


def cce(batch, heads=("h", "adversary")):
    def loss(g, **named):
        return sum(F.cross_entropy(named[each](g(batch.inputs)), batch.labels) for each in heads)

    return loss


def dis(batch, name="paper"):
    return lambda g, h, adversary: DISCREPANCIES[name](
        h(g(batch.inputs)), adversary(g(batch.inputs))
    )


@pytest.mark.parametrize("loss", DISCREPANCIES)
def test_algorithm_1(loss):
    run = toy_run("dat", {"alpha": 2, "beta": 3, "loss": loss}, **PLAIN_SGD)
    step = next(run.method.steps(0))
    batch, sample = step.batches
    assert not torch.equal(batch.indices, sample.indices)
    one, two, three = updates(run, step)
    assert_moved(one, ["g", "h", "adversary"], cce(batch), -LR)
    assert_moved(two, ["adversary"], dis(sample, loss), +2 * LR)
    assert_moved(three, ["g"], dis(sample, loss), -3 * LR)


def test_the_authors_alternating_schedule():
    run = toy_run("dat", {"alpha": 2, "beta": 3, "schedule": "alternating"}, **PLAIN_SGD)
    even, odd, *_ = run.method.steps(0)
    [only] = updates(run, even)
    assert_moved(only, ["g", "h", "adversary"], cce(*even.batches), -LR)
    one, two, three = updates(run, odd)
    assert_moved(one, ["h"], cce(*odd.batches, heads=["h"]), -LR)
    assert_moved(two, ["adversary"], dis(*odd.batches), +2 * LR)
    assert_moved(three, ["g"], dis(*odd.batches), -3 * LR)


@pytest.mark.parametrize("supervise", [True, False])
def test_the_trusted_set_is_d_s_and_may_teach_its_labels(supervise):
    run = toy_run("dat-clean", {"alpha": 2, "beta": 3, "supervise": supervise}, **PLAIN_SGD)
    step = next(run.method.steps(0))
    batch, trusted = step.batches
    one, *between, two, three = updates(run, step)
    assert_moved(one, ["g", "h", "adversary"], cce(batch), -LR)
    assert len(between) == supervise
    for update in between:
        assert_moved(update, ["g", "h"], cce(trusted, heads=["h"]), -LR)
    assert_moved(two, ["adversary"], dis(trusted), +2 * LR)
    assert_moved(three, ["g"], dis(trusted), -3 * LR)


@pytest.mark.parametrize(("zero", "last"), [("alpha", ["g"]), ("beta", ["adversary"])])
def test_a_zero_weight_skips_its_step_so_adam_replays_no_momentum(zero, last):
    run = toy_run("dat", {"beta": 5, zero: 0})
    assert [list(moved) for _, moved in updates(run, next(run.method.steps(0)))][1:] == [last]


def test_beta_is_not_normalised_away_under_adam():
    def step_three(beta):
        run = toy_run("dat", {"beta": beta})
        return updates(run, next(run.method.steps(0)))[2][1]["g"]

    assert (step_three(1) - step_three(30)).norm() > 0.3 * step_three(1).norm()


def visited(method, epoch):
    steps = list(method.steps(epoch))
    return [set(torch.cat([each.batches[at].indices for each in steps]).tolist()) for at in (0, 1)]


def test_d_s_is_drawn_anew_each_epoch():
    method = toy_run("dat", {"sample_share": 0.2, "beta": 5}).method
    (trained_on, first), (_, second) = visited(method, 0), visited(method, 1)
    assert (len(trained_on), len(first)) == (160, 32)
    assert first != second


def test_a_held_out_d_s_never_reaches_step_1():
    method = toy_run("dat", {"sample_share": 0.2, "held_out": True}).method
    (trained_on, first), (later, second) = visited(method, 0), visited(method, 1)
    assert first == second
    assert not first & (trained_on | later)


def test_ce_clean_switches_to_the_trusted_set():
    run = toy_run("ce-clean", {"finetune": 0.3}, epochs=10)
    sizes = [len(next(run.method.steps(epoch)).batches[0].samples) for epoch in range(10)]
    assert sizes == [160] * 7 + [20] * 3
