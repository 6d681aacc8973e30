"""That methods find, weigh and correct the wrong labels of an easy set as they should."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from dat_bench.auditing.label_issues import find_label_issues
from dat_bench.auditing.probabilities import out_of_sample_probabilities
from dat_bench.conformance.toys import blobs, epochs, finish, toy_run, weights
from dat_bench.methods.shared.regression import PENALTIES


def wrong_in(run):
    return run.task.labels != torch.from_numpy(run.true_labels)


@pytest.mark.parametrize("name", ["aum", "cores2"])
def test_the_labels_that_it_keeps_are_the_right_ones(name):
    scores, _ = finish(run := toy_run(name, dataset=blobs(count=400), epochs=10))
    kept = run.method.kept
    assert (kept == ~wrong_in(run)).float().mean() > 0.9
    assert scores[-1]["kept_share"] == pytest.approx(kept.float().mean().item(), abs=1e-4)


@pytest.mark.parametrize(("name", "shape"), [("ssr", (12,)), ("audit-clean", (8, 8, 1))])
def test_it_corrects_most_wrong_labels(name, shape):
    settings = {"theta_r": 0.6} if name == "ssr" else {}
    finish(run := toy_run(name, settings, blobs(count=400, shape=shape), epochs=5))
    assert wrong_in(run).float().mean() > 0.25
    assert np.mean(run.method.labels.numpy() != run.true_labels) < 0.1


def test_on_vectors_a_tasks_audit_is_the_audit_of_its_own_samples(monkeypatch):
    monkeypatch.setattr("dat_bench.training.task.torch_seed", lambda *_: 0)
    dataset = blobs(shape=(12,))
    task = toy_run(dataset=dataset).task
    labels = task.labels.numpy()
    found = out_of_sample_probabilities(dataset.train_inputs[task.samples.rows], labels)
    expected, (scores, suggestions, flagged) = find_label_issues(found, labels), task.audit()
    assert scores.numpy() == pytest.approx(expected.scores, abs=1e-5)  # Both are in float32.
    assert suggestions.tolist() == expected.suggestions.tolist()
    assert flagged.tolist() == expected.flagged.tolist()


def test_glc_undoes_noise_that_hides_the_true_class():
    scores, _ = finish(run := toy_run("glc", dataset=blobs(count=400), noise="pair:0.7", epochs=8))
    expected = 0.3 * torch.eye(4) + 0.7 * torch.eye(4).roll(1, 1)
    assert (run.method.log_columns.T.exp() - expected).abs().max() < 0.25
    assert scores[-1]["test_acc"] > 90


def test_meta_weight_net_learns_to_weigh_large_losses_less():
    last = finish(toy_run("meta-weight-net", epochs=15))[0][-1]
    assert last["weight_at_loss_0"] > 1.5 * last["weight_at_loss_5"]


def test_a_recipe_may_cut_the_gradients_norm():
    run = toy_run(optimizer="sgd", lr=1, momentum=0, clip_norm=0.01)
    before = weights(run.method.network)
    run.method.step(next(run.task.batches()))
    assert (weights(run.method.network) - before).norm().item() == pytest.approx(0.01, rel=0.01)


def test_the_logistic_regression_is_scikit_learns_at_some_penalty_on_all_given_labels():
    run = toy_run("logistic-regression")
    list(epochs(run))
    inputs = run.task.samples.inputs(slice(None)).flatten(1)
    ours = run.method.predictors()[0](inputs).softmax(1).detach().numpy()
    centred = (inputs - inputs.mean(0)).numpy()
    scaled, labels = centred / centred.std(), run.task.labels.numpy()
    fitted = (LogisticRegression(alpha=each).fit(scaled, labels) for each in PENALTIES[:9])
    assert min(abs(each.predict_proba(scaled) - ours).max() for each in fitted) < 1e-3
