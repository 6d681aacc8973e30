"""DAT's automatic beta: its measurements and formula by hand, and what it holds back."""

import pandas as pd
import pytest
import torch

import dat_bench
from dat_bench.config.presets import RECIPES
from dat_bench.conformance.toys import blobs, epochs, finish, toy_run
from dat_bench.methods import METHODS
from dat_bench.methods.shared.auto_beta import Agreement, AutoBeta, agreement, hold_back


def test_the_confident_half_is_taken_within_each_predicted_class():
    # Class 0 is predicted by margins of 9, 8, 7 and 6, and class 1 by 2 and 1.
    held = torch.tensor([[9.0, 0, -1], [8, -1, 0], [7, 0, -1], [6, 0, -1], [0, 2, -1], [0, 1, -1]])
    labels = torch.tensor([0, 2, 1, 1, 1, 2])
    seen = torch.eye(3)[[0, 1, 2, 2]]
    found = agreement(seen, torch.tensor([0, 1, 2, 0]), held, labels)
    # Rows 0, 1 and 4 are the confident ones. Two bear their first choice, and row 1 its second.
    assert found == pytest.approx((3 / 4, 2 / 6, 2 / 3, 1 / 3))


@pytest.mark.parametrize(
    ("measured", "progress", "beta"),
    [
        # The excess is 0.2 + 0.015 - 0.75 * 0.1 = 0.14, and the gain 40 * (1 + 1) = 80.
        (Agreement(seen=0.6, held=0.4, sure=0.5, rival=0.125), 0.5, 11.2),
        (Agreement(seen=0.6, held=0.4, sure=0.5, rival=0.125), 0.025, 2.8),
        # A rival twice as close makes the gain 40 * (1 + 8).
        (Agreement(seen=0.6, held=0.4, sure=0.5, rival=0.25), 0.5, 50.4),
        (Agreement(seen=0.9, held=0.5, sure=0.5, rival=0.45), 0.5, 60),
        # Hard samples explain the whole gap.
        (Agreement(seen=0.65, held=0.6, sure=0.8, rival=0.1), 0.5, 0),
        # No gap yet, but easy samples with half the labels wrong: the floor is 10 * 0.5.
        (Agreement(seen=0.5, held=0.5, sure=0.5, rival=0.05), 0.5, 5),
        (Agreement(seen=0, held=0, sure=0, rival=0), 0.5, 20.2608),
    ],
)
def test_the_first_beta_by_hand(measured, progress, beta):
    assert AutoBeta().update(measured, progress) == pytest.approx(beta)


def test_beta_falls_by_a_tenth_a_measurement_once_the_gap_closes():
    rule = AutoBeta()
    first = rule.update(Agreement(0.9, 0.7, 0.9, 0), 0.5)
    later = [rule.update(Agreement(0.7, 0.7, 0.9, 0), 0.5) for _ in range(2)]
    assert [first, *later] == pytest.approx([2.6, 2.34, 2.106])


@pytest.mark.parametrize(
    ("count", "held", "seen"), [(10, 1, 9), (900, 90, 810), (50_000, 2000, 2000)]
)
def test_a_tenth_is_held_back_up_to_a_limit(count, held, seen):
    parts = hold_back(toy_run().task, torch.arange(count))
    assert [len(each) for each in parts] == [held, count - held, seen]
    assert torch.equal(torch.cat(parts[:2]).sort().values, torch.arange(count))
    assert torch.isin(parts[2], parts[1]).all()


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("dat", {}),
        ("dat", {"schedule": "alternating"}),
        ("dat", {"held_out": True, "sample_share": 0.2}),
        ("dat-clean", {}),
    ],
)
def test_held_back_labels_train_nothing_until_their_release(method, settings):
    def weights_by_epoch(relabel):
        run = toy_run(method, settings, epochs=10)
        run.method.update_beta = lambda _: run.method.beta_tensor.fill_(1)
        found = []
        for _ in epochs(run):
            held = run.method.held
            run.task.labels[held] = relabel(run.task.labels[held])
            found.append(run.method.network.head[-1].weight.clone())
        return found

    ours, other = weights_by_epoch(lambda each: each), weights_by_epoch(torch.zeros_like)
    assert list(map(torch.equal, ours, other, strict=True)) == [True] * 7 + [False] * 3


def test_the_validation_split_plays_no_part():
    def betas(relabel):
        run = toy_run("dat", epochs=4)
        relabel(run.scorer.val.labels)
        return [each["beta"] for each in finish(run)[0]]

    assert betas(torch.Tensor.zero_) == betas(lambda _: None)


def test_beta_follows_the_noise_and_stays_put_after_the_release():
    def betas(noise):
        run = toy_run("dat", dataset=blobs(count=1000), noise=noise, epochs=10)
        return [each["beta"] for each in finish(run)[0]]

    clean, noisy = betas("clean"), betas("sym:0.5")
    assert max(clean) < 1 < 2 < noisy[-1]
    assert noisy[6] != noisy[7] == noisy[8] == noisy[9]


def test_a_number_is_the_papers_fixed_beta_on_every_sample():
    run = toy_run("dat", {"beta": "5"})
    steps = list(run.method.steps(0))
    assert len(torch.cat([each.batches[0].indices for each in steps]).unique()) == 160
    assert [each["beta"] for each in finish(run)[0]] == [5, 5, 5]


@pytest.mark.parametrize("beta", [-1, "often", float("nan")])
def test_other_betas_are_refused(beta):
    with pytest.raises(ValueError, match="beta"):
        METHODS["dat"](beta=beta)


def test_only_the_dat_authors_recipes_fix_beta():
    fixed = {
        n: each.settings["dat"]["beta"] for n, each in RECIPES.items() if "dat" in each.settings
    }
    assert fixed == {"dat-paper": 5, "dat-mnist": 60, "dat-cifar10": 30}


@pytest.mark.usefixtures("no_workers")
def test_beta_is_stored_for_each_epoch(tmp_path):
    grid = {"methods": "ce,dat", "noise": "sym:0.5", "seeds": 1, "epochs": 3, "jobs": 1}
    dat_bench.run(**grid, set="dat.beta=auto,5", out=tmp_path, quiet=True)
    curves = pd.read_csv(tmp_path / "curves.csv")
    pd.testing.assert_frame_equal(curves, dat_bench.load_curves(tmp_path))
    distinct = curves.groupby("run_id")["beta"].nunique()
    assert sorted(distinct) == [0, 1, 3]
