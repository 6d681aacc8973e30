import copy
import tomllib
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import ROOT, trained
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import nn

from dat_bench.commands.single_run import plan_single_run
from dat_bench.config.presets import RECIPES
from dat_bench.config.recipe import Recipe
from dat_bench.conformance.tape import TapeRecorder
from dat_bench.conformance.toys import blobs, finish, toy_noise, toy_run, weights
from dat_bench.data.labelling import draw_labelling
from dat_bench.data.splits import make_split
from dat_bench.training.augment import crop_and_flip, distort
from dat_bench.training.batches import Samples, Scaling
from dat_bench.training.executors import GraphExecutor
from dat_bench.training.optimizer import Optimizer, orthogonalised
from dat_bench.training.scoring import Diverged, Scorer, detection_scores, log_odds_against_labels


def test_the_dat_authors_schedule():
    recipe = RECIPES["dat-paper"].recipe
    expected = {0: (1e-3, 0.9), 79: (1e-3, 0.9), 80: (1e-3, 0.1), 140: (5e-4, 0.1)}
    for epoch, values in (expected | {199: (1e-3 / 120, 0.1)}).items():
        assert recipe.schedule_at(epoch) == pytest.approx(values)
    assert RECIPES["cifar"].recipe.schedule_at(60) == pytest.approx((0.01, 0.9))


@pytest.mark.parametrize("kind", ["adam", "sgd"])
def test_the_fused_optimiser_matches_torchs_plain_one(kind):
    torch.manual_seed(0)
    recipe = Recipe(backbone="mlp", epochs=4, optimizer=kind, lr=0.01, weight_decay=0.1)
    plain = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Conv2d(4, 2, 2))
    fused = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    ours = Optimizer(recipe)
    theirs = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[kind](plain.parameters())
    for epoch in range(4):
        lr, momentum = recipe.schedule_at(epoch)
        theirs.param_groups[0].update(
            lr=lr, weight_decay=0.1, momentum=momentum, betas=(momentum, 0.999)
        )
        ours.start_epoch(epoch)
        for moving in (slice(1), slice(None)):  # Some parameters get steps that others miss.
            inputs = torch.rand(5, 3, 6, 6)
            ours.descend(fused(inputs).square().mean(), list(fused[moving].parameters()), {})
            plain(inputs).square().mean().backward(inputs=list(plain[moving].parameters()))
            theirs.step()
            theirs.zero_grad()
    torch.testing.assert_close(weights(fused), weights(plain))


def test_each_image_gets_its_own_shift_and_mirror():
    torch.manual_seed(0)
    image = torch.randint(1, 256, (10, 12, 3), dtype=torch.uint8)
    padded = F.pad(image, (0, 0, 4, 4, 4, 4))
    crops = [padded[y : y + 10, x : x + 12] for y in range(9) for x in range(9)]
    possible = {each.numpy().tobytes() for crop in crops for each in (crop, crop.flip(1))}
    drawn = crop_and_flip(image.expand(3000, -1, -1, -1), 4)
    assert {each.numpy().tobytes() for each in drawn} == possible


def test_step_and_restarting_schedules():
    stepped, restarting = (RECIPES[each].recipe for each in ("cifar10n-sop", "cifar10n-elr"))
    rates = [stepped.schedule_at(epoch)[0] for epoch in (39, 40, 79, 80, 119)]
    assert rates == pytest.approx([0.02, 0.002, 0.002, 0.0002, 0.0002])
    rates = [restarting.schedule_at(epoch)[0] for epoch in (0, 5, 10, 115)]
    assert rates == pytest.approx([0.02, 0.0105, 0.02, 0.0105])


@pytest.mark.parametrize("shape", [(16, 12, 3), (40,)])
def test_each_sample_gets_its_own_strong_view_which_still_resembles_it(shape):
    torch.manual_seed(0)
    ramp = torch.linspace(100, 250, shape[0]).view(-1, *[1] * (len(shape) - 1)).expand(shape)
    # Vectors borrow values from other rows, so the second half differs from the first.
    stored = torch.stack([ramp] * 100 + [ramp.flip(0)] * 100).byte()
    before, views = stored.clone(), distort(stored)
    assert views.shape == stored.shape
    assert torch.equal(stored, before)
    assert 0 <= views.min() <= views.max() <= 255
    assert len(views[:100].unique(dim=0)) > 85
    assert views[:100].mean(0)[2].mean() < views[:100].mean(0)[-3].mean()


def test_logits_leave_batchnorm_and_the_mode_alone():
    run = toy_run()
    network = run.method.network
    before = copy.deepcopy(network.state_dict())
    some = run.task.logits(network, torch.tensor([5, 2]))
    torch.testing.assert_close(some, run.task.logits(network)[[5, 2]])
    torch.testing.assert_close(network.state_dict(), before)
    assert all(each.training for each in network.modules())


def test_batches_hold_the_given_labels_of_the_training_split_once_an_epoch():
    dataset = blobs(shape=(8, 8, 3))
    run = toy_run(dataset=dataset)
    split = make_split(dataset.train_labels, 0, None, 0.1, 20, 4)
    given = toy_noise(dataset).corrupt(dataset, 0)
    batches = list(run.task.batches())
    assert sorted(torch.cat([each.indices for each in batches]).tolist()) == list(range(160))
    for batch in batches:
        rows = split.train[batch.indices]
        assert batch.inputs.is_contiguous(memory_format=torch.channels_last)
        assert (batch.inputs.permute(0, 2, 3, 1).numpy() == dataset.train_inputs[rows]).all()
        assert (batch.labels.numpy() == given[rows]).all()
    assert (run.scorer.val.labels.numpy() == given[split.val]).all()
    facts = draw_labelling(run.spec, dataset, toy_noise(dataset)).facts(dataset, 0)
    assert facts["actual_rate"] == (given != dataset.train_labels)[split.train].mean()


def test_the_trusted_stream_has_true_labels():
    dataset = blobs()
    batch = next(toy_run("ce-clean", dataset=dataset, noise="sym:1").task.trusted_stream())
    assert (batch.labels.numpy() == dataset.train_labels[batch.samples.rows[batch.indices]]).all()


def test_methods_see_one_order_of_batches_which_changes_each_epoch():
    def order(method, epoch, **settings):
        run = toy_run(method, settings, max_batches=3)
        run.task.start_epoch(epoch)
        return [step.batches[0].indices.tolist() for step in run.method.steps(epoch)]

    assert len(order("ce", 0)) == 3
    assert order("ce", 0) == order("dat", 0, beta=5) == order("coteaching", 0) != order("ce", 1)


def test_normalised_inputs_are_standard_by_channel():
    inputs = toy_run(dataset=blobs(shape=(8, 8, 3)), normalise=True).task.samples.inputs(
        slice(None)
    )
    deviation, mean = torch.std_mean(inputs, dim=(0, 2, 3))
    torch.testing.assert_close((deviation, mean), (torch.ones(3), torch.zeros(3)))


def test_bfloat16_keeps_weights_and_logits_in_float32():
    run = toy_run(precision="bf16")
    inputs = next(run.task.batches()).inputs
    assert inputs.dtype == torch.bfloat16
    assert run.method.network(inputs).dtype == weights(run.method.network).dtype == torch.float32


def test_cross_entropy_memorises_wrong_labels_late():
    scores, _ = trained(epochs=60, noise="sym:0.4")
    assert scores[2]["memorised"] < 30 < 90 < scores[-1]["memorised"]
    assert scores[2]["test_acc"] > scores[-1]["test_acc"]


def test_scores_are_blank_without_validation_or_wrong_labels():
    [scores], _ = trained(epochs=1, val_fraction=0, noise="clean")
    assert (scores["val_acc"], scores["memorised"]) == (None, None)


def test_divergence_is_noticed():
    with pytest.raises(Diverged):
        trained(optimizer="sgd", lr=1e30, backbone="plain-mlp", head="linear")


def test_a_method_cannot_log_over_a_score():
    with pytest.raises(ValueError, match="curves"):
        toy_run().task.log(test_acc=100)


def test_every_default_optimiser_was_a_candidate_in_its_choice():
    file = ROOT / "experiments/recipes/choices.toml"
    config, covered = tomllib.loads(file.read_text(encoding="utf-8")), set()
    for choice in config["choice"]:
        candidates = [config["candidates"][each] for each in choice["candidates"]]
        for name in choice["recipes"]:
            fields = RECIPES[name].recipe.model_dump().items()
            assert any(each.items() <= fields for each in candidates)
            covered.add(name)
    assert covered == {"digits", "mnist", "table", "images", "frozen", "fine-tune", "text"}


def test_an_audit_trains_with_plain_adam_unless_told_otherwise():
    def optimiser(**options):
        recipe = plan_single_run(
            "digits", "ce", 0, options, quiet=True, is_audit=True
        ).job.spec.recipe
        return recipe.optimizer, recipe.lr

    assert optimiser(recipe="mnist") == ("adam", 1e-3)
    assert optimiser(recipe="mnist", set="recipe.optimizer=sgd") == ("sgd", 1e-3)


@pytest.mark.parametrize(
    ("name", "samples", "optimiser"),
    [
        ("table", 150, ("adam", 1e-3)),
        ("table", 700, ("adam", 3e-4)),
        ("images", 300, ("adam", 1e-3)),
        ("images", 10_000, ("sgd", 0.01)),
        ("frozen", 5000, ("adam", 1e-3)),
        ("frozen", 5_000_000, ("sgd", 0.003)),
    ],
)
def test_a_run_too_short_for_the_chosen_optimiser_gets_plain_adam(name, samples, optimiser):
    recipe = RECIPES[name].sized_for(samples)
    assert (recipe.optimizer, recipe.lr) == optimiser


def test_balanced_accuracy_and_detection_by_hand():
    logits = torch.tensor([[3.0, 0], [2, 0], [0, 1], [1, 0], [0, 4]])
    labels = torch.tensor([0, 0, 0, 0, 1])
    samples = Samples(logits, torch.arange(5), labels, Scaling(torch.float32, 1))
    scores = Scorer(samples, samples[:0], samples[:0])([lambda each: each])
    assert (scores["test_acc"], scores["balanced_acc"]) == (80, 87.5)
    log_odds = log_odds_against_labels([lambda each: each], samples)
    assert log_odds.tolist() == [-3, -2, 1, -1, -4]
    # The wrong ones rank first and third: precisions 1 and 2/3, and 5 of 6 pairs in order.
    skill = detection_scores(np.array([False, True, True, False, False]), log_odds)
    assert skill == pytest.approx({"auroc": 500 / 6, "ap": 250 / 3}, abs=1e-3)


@pytest.mark.parametrize("levels", [1, 3, 1000])
def test_detection_scores_are_those_of_scikit_learn_with_any_ties(levels):
    rng = np.random.default_rng(levels)
    wrong, scores = rng.random(200) < 0.3, rng.integers(levels, size=200) / 7
    expected = {"auroc": roc_auc_score(wrong, scores), "ap": average_precision_score(wrong, scores)}
    assert detection_scores(wrong, scores) == {k: round(100 * v, 4) for k, v in expected.items()}


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
def test_muon_keeps_the_singular_vectors_and_evens_the_values_out(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = expected = F.normalize(torch.tensor([1, 0.5, 0.2, 0.05]), dim=0)
    for _ in range(3):
        expected = 3.4445 * expected - 4.775 * expected**3 + 2.0315 * expected**5
    found = orthogonalised(1e-6 * left * values @ right)
    torch.testing.assert_close(found, left * expected @ right, atol=1e-4, rtol=0)
    assert 0.6 < expected.min() < expected.max() < 1.3


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_muon_moves_filters_as_torchs_own_moves_matrices_and_adam_moves_the_rest(layout):
    torch.manual_seed(0)
    layer = nn.Conv2d(3, 4, 2).to(memory_format=layout)
    start = layer.weight.detach().flatten(1).clone()
    matrix, bias = nn.Parameter(start.clone()), nn.Parameter(layer.bias.detach().clone())
    shared = {"lr": 0.01, "momentum": 0.7, "weight_decay": 0.3}
    ours = Optimizer(Recipe(backbone="mlp", epochs=1, optimizer="muon", **shared))
    muon = torch.optim.Muon([matrix], ns_steps=3, adjust_lr_fn="match_rms_adamw", **shared)
    adam = torch.optim.Adam([bias], 0.01, (0.7, 0.999))
    for inputs in torch.randn(3, 20, 3, 2, 2):
        ours.descend(layer(inputs).square().mean(), [*layer.parameters()], {})
        F.linear(inputs.flatten(1), matrix, bias).square().mean().backward()
        for each in (muon, adam):
            each.step()
            each.zero_grad()
    # torch's iterates in bfloat16.
    assert (layer.weight.flatten(1) - matrix).norm() < 0.03 * (matrix - start).norm()
    torch.testing.assert_close(layer.bias, bias, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("padding", "views"), [(0, 2), (1, 18)])
def test_the_recipe_sets_how_far_images_are_shifted(padding, views):
    run = toy_run(dataset=blobs(shape=(8, 8, 1)), augment=True, crop_padding=padding)
    drawn = run.task.samples.inputs(torch.zeros(500, dtype=torch.long), augment=True)
    assert len(drawn.unique(dim=0)) == views


def test_muon_on_the_whitened_cnn_learns_and_can_be_replayed():
    options = {"backbone": "whitened-cnn", "optimizer": "muon", "lr": 0.006, "augment": True}
    start = partial(toy_run, "dat", dataset=blobs(count=100, shape=(9, 9, 3)), epochs=3, **options)
    scores, eager = finish(start())
    replayed = start()
    replayed.task.executor = GraphExecutor(TapeRecorder())
    assert scores[-1]["loss"] < scores[0]["loss"]
    assert torch.equal(finish(replayed)[1], eager)
