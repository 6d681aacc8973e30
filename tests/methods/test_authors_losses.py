"""Methods that change or weigh the loss, against numbers that their authors' code gave."""

import pytest
from authors import (
    FakeTask,
    assert_same,
    assert_same_steps,
    load,
    patterned,
    started,
    train,
    with_norms,
)


@pytest.mark.parametrize("name", ["agce", "anl-ce", "logitclip", "gjs"])
def test_losses(name):
    theirs = load(name)
    assert_same_steps(train(started(name, FakeTask(theirs)), 0), theirs.steps)


def test_volminnet():
    theirs = load("volminnet")
    method = started("volminnet", FakeTask(theirs))
    assert_same_steps(train(method, 0, 1), theirs.steps)
    assert_same(method.transition(), theirs.matrix)
    assert method.task.configured == {method.transition: vars(theirs.optimizer)}


def test_glc_when_one_batch_holds_every_sample():
    theirs = load("glc")
    method = started("glc", FakeTask(theirs))
    assert_same(method.log_columns.T.exp(), theirs.matrix)
    assert_same_steps(train(method, 0, 1), theirs.steps)


def test_meta_weight_net():
    theirs = load("meta-weight-net")
    method = started("meta-weight-net", FakeTask(theirs, module=lambda build: patterned(build())))
    assert_same_steps(with_norms(train(method, 0)), theirs.steps)
    assert_same(method.weights(theirs.losses), theirs.sample_weights)
    optimizer = vars(theirs.optimizer) | {"schedule": "constant"}
    assert method.task.configured == {method.weighting: optimizer}
