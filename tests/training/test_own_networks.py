"""Networks that a method makes, freezes or replaces itself."""

import copy

import pytest
import torch

from dat_bench.conformance.toys import finish, toy_run
from dat_bench.methods import METHODS


@pytest.mark.parametrize("through", ["itself", "a function"])
def test_a_methods_own_network_is_scored_in_evaluation_mode(through):
    run = toy_run()
    own = copy.deepcopy(run.method.network)
    expected = run.scorer([copy.deepcopy(own).eval()])
    before = copy.deepcopy(own.state_dict())
    own.head.eval()
    run.method.predictors = lambda: [own if through == "itself" else lambda e: own.forward(e)]
    scores, _ = finish(run)
    run.is_ensemble(), run.detection()
    assert expected.items() <= scores[-1].items()
    # No statistic of the test set has entered it, and it is in the modes that it was in.
    assert all(torch.equal(each, before[name]) for name, each in own.state_dict().items())
    assert (own.body.training, own.head.training) == (True, False)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_descend_moves_what_is_trainable_now(precision):
    method = toy_run(precision=precision).method
    network, batch = method.network, next(method.task.batches())

    def moved():
        parts = {"body": network.body, "head": network.head}
        before = copy.deepcopy(parts)
        METHODS["ce"].step(method, batch)
        first = {k: (next(v.parameters()), next(before[k].parameters())) for k, v in parts.items()}
        return [name for name, pair in first.items() if not torch.equal(*pair)]

    network.body.requires_grad_(False)
    assert moved() == ["head"]
    network.body.requires_grad_(True)
    assert moved() == ["body", "head"]
    network.head = method.task.head()
    assert moved() == ["body", "head"]
    network.head.requires_grad_(False)
    assert moved() == ["body"]
    network.requires_grad_(False)
    assert moved() == []
