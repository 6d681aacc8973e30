"""The wider parts of the contract, by worked values and through the documented examples."""

import copy

import pytest
import torch
import torch.nn.functional as F
from helpers import EXAMPLES
from torch import nn

from dat_bench.conformance.checks import CHECKS
from dat_bench.conformance.tape import TapeRecorder
from dat_bench.conformance.toys import finish, toy_run, weights
from dat_bench.methods import Averaged
from dat_bench.training.executors import GraphExecutor


@pytest.mark.parametrize("method", EXAMPLES)
@pytest.mark.parametrize("words", ["learns", "replayed", "resumes", "bfloat16", "holds no"])
def test_each_example_conforms(examples, method, words):
    [check] = [each for title, each in CHECKS.items() if words in title]
    assert check(method) is None


def test_a_step_logs_without_waiting_and_under_replay(examples):
    scores, _ = finish(eager := toy_run("projected"))
    replayed = toy_run("projected")
    replayed.task.executor = GraphExecutor(TapeRecorder())
    assert scores == finish(replayed)[0]
    assert scores[0]["likeness"] < scores[-1]["likeness"] <= 1

    task = eager.task
    task.start_epoch(0)
    task.log(a=1, b=torch.tensor([True, False, False, False]), c=float("inf"))
    task.log(a=torch.tensor([2.0, 4.0], requires_grad=True))
    assert task.logged_means() == {"a": 2, "b": 0.25, "c": None}


def test_built_in_methods_log_what_they_select():
    def last(method):
        scores, _ = finish(run := toy_run(method, epochs=12, noise="sym:0.3"))
        return scores[-1], run.method

    assert last("coteaching")[0]["kept_share"] == 0.7
    assert last("dividemix")[0]["clean_share"] == pytest.approx(0.7, abs=0.15)
    logged, disc = last("disc")
    assert logged["kept_share"] > logged["clean_share"] == pytest.approx(disc.clean.numpy().mean())


def test_a_module_of_ones_own_is_seeded_and_leaves_the_networks_paired():
    first, second, plain = (toy_run().task for _ in range(3))
    made = [each.module(lambda: nn.Linear(3, 2)) for each in (first, second, first)]
    assert torch.equal(weights(made[0]), weights(made[1]))
    assert not torch.equal(weights(made[0]), weights(made[2]))
    assert torch.equal(weights(first.network()), weights(plain.network()))


def test_a_module_follows_its_own_optimiser_settings_and_the_recipes_schedule():
    task = toy_run(epochs=2, lr=0.5, schedule="cosine").task
    own, usual = (task.module(lambda: nn.Linear(1, 1, bias=False)) for _ in range(2))
    task.configure(own, optimizer="sgd", lr=0.1, momentum=0)
    for epoch, share in enumerate([1, 0.5]):
        task.start_epoch(epoch)
        before = own.weight.item(), usual.weight.item()
        task.descend(3 * (own.weight + usual.weight).sum(), own, usual)
        # SGD moves by the rate times the slope, and Adam on a steady slope by its rate.
        moves = before[0] - own.weight.item(), before[1] - usual.weight.item()
        assert moves == pytest.approx((0.3 * share, 0.5 * share), abs=1e-5)
    with pytest.raises(ValueError, match="Unknown optimiser field 'epochs'"):
        task.configure(own, epochs=3)


def test_an_average_moves_by_its_decay():
    source = nn.BatchNorm1d(1)
    average = Averaged(source, 0.75).train()
    source.weight.data.fill_(5), source.running_mean.fill_(4)
    average.update(source)
    # The weight is 2 and the mean 1.
    assert average(torch.tensor([[4.0]])).item() == pytest.approx(6, abs=1e-3)


def test_gradients_flow_through_a_virtual_step_that_changes_nothing():
    run = toy_run()
    line, scale = nn.Linear(1, 1, bias=False), torch.tensor(2.0, requires_grad=True)
    line.weight.data.fill_(3)
    # The weight becomes 3 - 0.1 * scale * 3.
    ahead = run.task.virtual_step(scale * line.weight.square().sum() / 2, line, lr=0.1)
    output = ahead(torch.tensor([[5.0]]))
    assert (output.item(), torch.autograd.grad(output, scale)[0].item()) == pytest.approx(
        (12, -1.5)
    )

    network, batch = run.method.network, next(run.task.batches())
    loss = F.cross_entropy(network(batch.inputs), batch.labels)
    before = copy.deepcopy(network.state_dict())
    run.task.virtual_step(loss, network)(batch.inputs)
    assert all(torch.equal(each, before[name]) for name, each in network.state_dict().items())


def test_features_and_a_methods_own_scores():
    run = toy_run()
    features = run.task.features(run.method.network, torch.arange(5))
    assert torch.allclose(
        run.method.network.head.eval()(features), run.task.logits(run.method.network)[:5], atol=1e-5
    )
    wrong = run.task.labels != torch.from_numpy(run.true_labels)
    run.method.label_scores = lambda: wrong
    assert run.detection() == {"auroc": 100, "ap": 100}
    run.method.label_scores = lambda: wrong[1:]
    with pytest.raises(ValueError, match="one finite number for each"):
        run.detection()
