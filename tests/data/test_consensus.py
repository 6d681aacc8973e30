"""Making one label of several votes."""

import numpy as np
import pandas as pd
import pytest
from helpers import crowd

from dat_bench.auditing.crowd_tables import annotator_table, consensus_table
from dat_bench.data.crowds.consensus import consensus
from dat_bench.data.crowds.dawid_skene import dawid_skene
from dat_bench.data.crowds.votes import Votes
from dat_bench.data.ridge import LeaveOneOut, kernel_features, log_softmax

RNG = np.random.default_rng(0)
TRUE = RNG.choice(3, 600, p=[0.6, 0.3, 0.1])
SKILLS = [0.95, 0.9, 0.6, 0.5, 0.4, 0.34]


def votes_of(frame, classes=3):
    frame = frame.sort_values("id", kind="stable")
    annotators = pd.factorize(frame["annotator"], sort=True)[0]
    return Votes(frame["id"].to_numpy(), annotators, frame["label"].to_numpy(), classes)


def accuracy(probabilities):
    return np.mean(probabilities.argmax(1) == TRUE)


VOTES = votes_of(crowd(TRUE, SKILLS))


def test_a_random_vote_and_ties_favour_no_class():
    votes = Votes(np.repeat(np.arange(2000), 2), np.tile([0, 1], 2000), np.tile([0, 2], 2000), 3)
    for drawn in (votes.majority(RNG), votes.one_at_random(RNG)):
        assert np.bincount(drawn) / 2000 == pytest.approx([0.5, 0, 0.5], abs=0.04)


def test_dawid_skene_ends_at_a_fixed_point_of_the_textbook_em():
    found = dawid_skene(VOTES).astype(float)
    cast = [*zip(VOTES.samples, VOTES.annotators, VOTES.labels, strict=True)]
    confusion, again = np.zeros((6, 3, 3)), np.tile(found.mean(0), (600, 1))
    for sample, annotator, label in cast:
        confusion[annotator, :, label] += found[sample]
    confusion /= confusion.sum(2, keepdims=True)
    for sample, annotator, label in cast:
        again[sample] *= confusion[annotator, :, label]
    assert again / again.sum(1, keepdims=True) == pytest.approx(found, abs=0.01)
    assert accuracy(found) > accuracy(VOTES.shares()) + 0.03


def test_ridge_leaves_each_sample_out_exactly():
    features = (RNG.normal(size=(40, 5)) + np.eye(5)[TRUE[:40]]).astype(np.float32)
    targets = np.eye(3, dtype=np.float32)[TRUE[:40]]
    found = LeaveOneOut(features).log_probabilities(targets)

    def refitted(share):
        from sklearn.linear_model import Ridge

        ridge = Ridge(share * features.var(0).sum())
        others = (np.arange(40) != each for each in range(40))
        return np.vstack([ridge.fit(features[e], targets[e]).predict(features[~e]) for e in others])

    def misfit(scores):
        factor = np.ptp(found[0]) / np.ptp(scores[0])
        return np.abs(log_softmax(factor * scores) - found).max()

    assert min(misfit(refitted(each)) for each in np.logspace(-2, 2, 9)) < 1e-3


def test_inputs_help_the_consensus_and_useless_ones_do_no_harm():
    alone = consensus(VOTES)
    assert accuracy(alone.probabilities) > accuracy(dawid_skene(VOTES)) - 0.01
    assert not alone.equal_classes
    noise, rows = RNG.normal(size=(600, 6)), np.arange(600)
    useless, useful = (
        accuracy(consensus(VOTES, kernel_features(each, rows)).probabilities)
        for each in (noise, noise + 2 * np.eye(6)[TRUE])
    )
    assert useless == pytest.approx(accuracy(alone.probabilities), abs=0.01)
    assert useful > useless + 0.03


@pytest.mark.parametrize(("smallest", "leans"), [(1, True), (0.1, False)])
def test_it_leans_to_equal_classes_only_where_the_votes_allow(smallest, leans):
    rng, shares = np.random.default_rng(1), np.geomspace(1, smallest, 6)
    true = rng.choice(6, 400, p=shares / shares.sum())
    features = kernel_features(rng.normal(size=(400, 6)) + 1.5 * np.eye(6)[true], np.arange(400))
    found = consensus(votes_of(crowd(true, [0.7] * 6), 6), features)
    assert found.equal_classes == leans
    assert np.mean(found.probabilities.argmax(1) == true) > 0.87


def test_three_right_labels_earn_less_trust_than_three_hundred():
    rows = [*range(3), *range(300)]
    perfect = pd.DataFrame({"id": rows, "annotator": ["x"] * 3 + ["y"] * 300, "label": TRUE[rows]})
    votes = votes_of(pd.concat([crowd(TRUE, SKILLS), perfect]))
    names = [*(f"w{each}" for each in range(6)), "x", "y"]
    table = annotator_table(votes, consensus(votes), [*"abc"], names).set_index("annotator")
    few, many = table.loc["x"], table.loc["y"]
    assert (few["count"], many["count"]) == (3, 300)
    assert few["accuracy"] < many["accuracy"] - 0.05
    assert few["accuracy_low"] < 0.6 < 0.9 < many["accuracy_low"]
    known = table.loc[names[:6]]
    assert ((known["accuracy_low"] < SKILLS) & (known["accuracy_high"] > SKILLS)).sum() >= 5


def test_the_commonest_confusion_and_the_gain_of_a_vote():
    frame = crowd(TRUE, [0.9, 0.9, 0.9, 1])
    frame.loc[(frame["annotator"] == "w3") & (frame["label"] == 1), "label"] = 2
    votes = votes_of(frame)
    found = consensus(votes)
    worst = annotator_table(votes, found, [*"abc"], "wxyz").iloc[-1]
    assert worst[["annotator", "confuses", "with"]].tolist() == ["z", "b", "c"]
    table = consensus_table(votes, found, [*"abc"], 4)
    assert set(table["votes"]) == {3}
    assert table["vote_gain"].between(0, np.log2(3)).all()
    assert table["vote_gain"].corr(table["confidence"], "spearman") < -0.9


def test_rules_that_give_one_label_each_are_counted():
    frame = crowd(TRUE, [0.8] * 6, each=2)
    votes = votes_of(frame.assign(annotator=frame["annotator"] + frame["label"].astype(str)))
    found = consensus(votes)
    assert found.by_rules
    assert accuracy(found.probabilities) >= accuracy(votes.shares())


@pytest.mark.parametrize("skills", [[1], [1, 1, 1], [0.8]])
def test_crowds_with_nothing_to_compare_keep_their_votes(skills):
    votes = votes_of(crowd(TRUE, skills, each=len(skills)), classes=4)
    for found in (consensus(votes).probabilities, dawid_skene(votes)):
        assert (found.argmax(1) == votes.shares().argmax(1)).all()
