"""Noise, losses and DAT's update in someone else's training loop."""

import copy
import math

import numpy as np
import pytest
import torch
from helpers import DOCS

import dat_bench
from dat_bench import UsageError, losses
from dat_bench.conformance.toys import toy_run, weights
from dat_bench.data.builtin import load_dataset

LOGITS = torch.tensor([[0.5, 0.25, 0.25], [0.1, 0.2, 0.7]]).log()
LABELS = torch.tensor([0, 1])


@pytest.mark.parametrize("noise", ["sym:0.4", "pair:0.3", "inst:0.3", "asym:0.4"])
def test_added_noise_is_what_a_run_sees(noise):
    digits = load_dataset("digits")
    labels = digits.train_labels.copy()
    found = dat_bench.add_noise(
        labels, noise, seed=2, inputs=digits.train_inputs, class_map=digits.class_map
    )
    assert found.tolist() == dat_bench.noisy_labels("digits", noise, 2)["label"].tolist()
    assert (labels == digits.train_labels).all()


def test_labels_may_be_names_or_lack_a_class():
    assert dat_bench.add_noise(["b", "a", "c"], "pair:1").tolist() == ["c", "b", "a"]
    assert dat_bench.add_noise(torch.tensor([0, 2]), "pair:1", num_classes=4).tolist() == [1, 3]
    for labels, noise, message in (
        ([0, 1], "inst:0.2", "`inputs`"),
        ([0, 1], "sym:0.1,0.2", "one noise setting"),
        ([0, np.nan], "sym:0.2", "no gaps"),
        ([0, 0], "sym:0.2", "2 to 10,000 classes"),
    ):
        with pytest.raises(UsageError, match=message):
            dat_bench.add_noise(labels, noise)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.GCELoss(q=0.5), 2 - math.sqrt(0.5) - math.sqrt(0.2)),
        (losses.MAELoss("sum"), 1.3),
        (losses.MAELoss("none"), [0.5, 0.8]),
        (losses.SCELoss(alpha=1, beta=0), math.log(10) / 2),
        (losses.NCERCELoss(alpha=0), 0.65 * math.log(1e4)),
        (losses.AGCELoss(a=1, q=1), 0.65),
        (losses.ANLCELoss(alpha=1, beta=0), (0.2 + math.log(0.2) / math.log(0.014)) / 2),
        (losses.LogitClipLoss(tau=10), math.log(10) / 2),
        (losses.LabelSmoothingLoss(epsilon=0), math.log(10) / 2),
        # Label 0 comes from classes 0 and 2, and label 1 from classes 0 and 1.
        (losses.ForwardLoss([[0.6, 0.4, 0], [0, 0.6, 0.4], [0.4, 0, 0.6]]), -math.log(0.064) / 2),
    ],
)
def test_a_loss_is_a_plain_module(loss, expected):
    assert copy.deepcopy(loss)(LOGITS, LABELS).tolist() == pytest.approx(expected, abs=1e-5)


def test_losses_with_a_memory_or_two_networks():
    elr = losses.ELRLoss(5, 3, beta=0.5, weight=2)
    # The targets become half the predictions, whose squares sum to 0.375 and 0.54.
    expected = math.log(10) / 2 + math.log(1 - 0.1875) + math.log(1 - 0.27)
    assert elr(LOGITS, LABELS, torch.tensor([4, 1])).item() == pytest.approx(expected, abs=1e-5)
    assert elr.state_dict()["targets"][4].tolist() == pytest.approx([0.25, 0.125, 0.125])
    pair = LOGITS, LOGITS, LABELS, 0.5
    assert losses.CoTeachingLoss()(*pair).item() == pytest.approx(2 * math.log(2))
    assert losses.JoCoRLoss(agreement=0.5)(*pair).item() == pytest.approx(math.log(2))
    sure = 50 * torch.eye(3)[LABELS]
    assert losses.GJSLoss()(sure, sure, LABELS).item() == pytest.approx(0, abs=1e-6)
    assert losses.GJSLoss()(sure, sure, 1 - LABELS).item() == pytest.approx(2)
    with pytest.raises(UsageError, match=r"Bad gce\.q"):
        losses.GCELoss(q=2)


def test_dats_update_with_torchs_optimiser_equals_the_built_in_step():
    method = toy_run("dat", {"beta": 5}).method
    parts = copy.deepcopy([method.network.body, method.network.head, method.adversary])
    optimizer = torch.optim.Adam(torch.nn.ModuleList(parts).parameters())
    update, before = losses.DATUpdate(*parts, optimizer, beta=5), weights(method.task.modules)
    batches = method.task.batches()
    for batch, sample in zip(batches, batches, strict=False):
        loss = update(batch.inputs, batch.labels, sample.inputs)
        assert loss.item() == pytest.approx(method.full_step(batch, sample).item(), rel=1e-3)
    ours, theirs = weights(method.task.modules), weights(torch.nn.ModuleList(parts))
    assert (ours - theirs).norm() < 0.01 * (ours - before).norm()
    with pytest.raises(UsageError, match="must hold the weights"):
        losses.DATUpdate(*parts, torch.optim.SGD(parts[0].parameters()), beta=5)


def test_the_manuals_loop_learns():
    text = (DOCS / "python.md").read_text(encoding="utf-8").partition("## In your own")[2]
    exec(text.split("```")[1].removeprefix("python"), names := {})
    assert (names["network"](names["inputs"]).argmax(1).numpy() == names["true"]).mean() > 0.85
