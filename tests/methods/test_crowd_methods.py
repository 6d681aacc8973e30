"""The methods that read votes, against values worked by hand."""

import math

import numpy as np
import pytest
import torch

from dat_bench.conformance.toys import toy_run
from dat_bench.data.crowds.votes import Votes
from dat_bench.methods.crowd_em import vote_evidence
from dat_bench.methods.crowd_layer import AnnotatorLayer
from dat_bench.training.device_votes import DeviceVotes

# Annotator 0 says 0 and 1 of the two samples. Annotator 1 says 1 of the first.
VOTES = DeviceVotes(Votes(*np.array([[0, 0, 1], [0, 1, 0], [0, 1, 1]]), 2), torch.device("cpu"))


def test_a_batch_s_votes_are_padded():
    annotators, labels, present = VOTES.of(torch.tensor([1, 0]))
    assert (present.tolist(), labels[1].tolist()) == ([[1, 0], [1, 1]], [0, 1])
    assert (annotators[:, 0].tolist(), labels[0, 0]) == ([0, 0], 1)
    assert VOTES.shares().tolist() == [[0.5, 0.5], [0, 1]]


def test_the_e_step():
    # With a count of 1 in each cell, annotator 0 is right with 2/3. Annotator 1 says 1 with 2/3
    # of class 0, and with 1/2 of class 1, which they never saw.
    found = vote_evidence(VOTES, torch.eye(2), 1).exp()
    assert found.flatten().tolist() == pytest.approx([2 / 3 * 2 / 3, 1 / 3 * 1 / 2, 1 / 3, 2 / 3])


def test_the_crowd_layer():
    layer = AnnotatorLayer(2, 2, 1)
    layer.weight.data[1] = torch.tensor([1.0, 2, 3, 4])
    found = layer(torch.tensor([[0.25, 0.75]]), torch.tensor([[0, 1]]))
    assert found.tolist() == [[[0.25, 0.75], [2.5, 3.5]]]


@pytest.mark.parametrize("method", ["soft-labels", "crowd-layer"])
def test_the_first_loss(method):
    run = toy_run(method, {"scale": 1} if method == "crowd-layer" else {})
    batch, votes = next(run.task.batches()), run.task.votes
    rows = run.method.network(batch.inputs).softmax(1).tolist()
    cast = [votes.labels[votes.samples == each].tolist() for each in batch.indices]
    if method == "soft-labels":
        losses = [np.mean([-math.log(p[e]) for e in c]) for p, c in zip(rows, cast, strict=True)]
    else:
        pairs = zip(rows, cast, strict=True)
        losses = [math.log(np.exp(p).sum()) - p[each] for p, c in pairs for each in c]
    assert float(run.method.step(batch)) == pytest.approx(np.mean(losses), rel=1e-5)
