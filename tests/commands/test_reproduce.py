from dataclasses import replace

import pytest
import torch
from helpers import make_record

from dat_bench.commands.reproduce import experiment_for, published_table
from dat_bench.config.presets import RECIPES
from dat_bench.config.protocols import PROTOCOLS
from dat_bench.conformance.toys import blobs, epochs, toy_run
from dat_bench.data import cifar_n
from dat_bench.data.labelling import draw_labelling
from dat_bench.data.noise import class_conditional, to_others
from dat_bench.networks.backbones import BACKBONES
from dat_bench.planning.plan import make_plan
from dat_bench.results.frames import runs_frame
from dat_bench.training.train_run import set_up


@pytest.mark.parametrize("name", PROTOCOLS)
def test_each_protocol_plans_every_cell_and_each_recipe_trains(name, monkeypatch, tmp_path):
    def crowd_stand_in(label_set, *_):
        return class_conditional(f"human:{label_set}", 0.2, to_others(4))

    monkeypatch.setattr(cifar_n, "crowd_noise", crowd_stand_in)
    # The ResNets are slow, and take smaller images than the other papers' networks.
    protocol, side = PROTOCOLS[name], 8 if name == "cifar10n" else 28
    dataset = blobs(count=12 + protocol.trusted, shape=(side, side, 1))
    dataset = replace(
        dataset, test_inputs=dataset.test_inputs[:2], test_labels=dataset.test_labels[:2]
    )
    plan = make_plan(experiment_for(name, out=tmp_path, devices="cpu"), load=lambda *_: dataset)
    assert len(plan.jobs) == protocol.seeds * len(protocol.published) * len(protocol.noise_settings)
    assert not any(job.changed_recipe or job.changed_settings for job in plan.jobs)
    for job in {job.method: job for job in plan.jobs}.values():
        labelling = draw_labelling(job.spec, dataset, job.noise)
        run = set_up(job.spec, dataset, labelling, torch.device("cpu")).start()
        assert next(epochs(run))["loss"] is not None


def record(**fields):
    made = make_record(test_acc=[0, 80.06], noise="sym:0.2", fields=fields)
    made.spec.dataset = "mnist"
    return made


def test_ours_theirs_the_difference_and_the_source():
    table = published_table("jocor-mnist", runs_frame([record()]))
    assert table.rows == [["ce", "sym:0.2", "80.06 (1)", "79.56", "+0.50"]]
    assert "Wei et al." in " ".join(table.notes)


def test_a_changed_protocol_is_not_set_beside_the_paper():
    table = published_table("jocor-mnist", runs_frame([record(changed_recipe={"epochs": 2})]))
    assert table.rows[0][3:] == ["–", "–"]
    assert "depart" in table.notes[-1]


def test_glcs_figure_is_the_area_under_the_errors_of_all_its_rates():
    def table(rates):
        runs = [
            make_record(test_acc=[100 - 20 * each], noise=f"uniform:{each}", trusted=600)
            for each in rates
        ]
        for each in runs:
            each.spec.dataset = "mnist"
        return published_table("glc-mnist", runs_frame(runs)).rows

    assert table(PROTOCOLS["glc-mnist"].rates) == [["ce", "uniform", "10.00", "12.30", "-2.30"]]
    assert table([0, 0.5]) == [["ce", "uniform", "2.50", "–", "–"]]


def test_cifar10n_follows_its_source():
    grids = {each.methods[0]: each for each in experiment_for("cifar10n").grids}
    assert {each.precision for each in grids.values()} == {"fp32"}
    recipes = {name: RECIPES[each.recipe].recipe for name, each in grids.items()}
    assert [name for name, each in recipes.items() if each.ensemble] == ["coteaching"]
    layers = [
        type(each).__name__ for each in BACKBONES[recipes["dividemix"].backbone].build((3, 32, 32))
    ]
    assert layers == [
        "Conv2d",
        "BatchNorm2d",
        "ReLU",
        *["_Block"] * 8,
        "AdaptiveAvgPool2d",
        "Flatten",
    ]

    settings = RECIPES["cifar10n-dividemix"].settings["dividemix"] | {"warmup": 0}
    run = toy_run("dividemix", settings)
    steps = [(e.function.args, *(len(b.indices) for b in e.batches)) for e in run.method.steps(0)]
    assert [each[0] for each in steps] == [(0,), (1,)] * run.task.steps_per_epoch
    assert {each[1:] for each in steps} == {(32, 32)}


def test_an_ensemble_is_scored_once_on_its_mean_logits():
    run = toy_run("coteaching", ensemble=True, epochs=1)
    [scores], test = epochs(run), run.scorer.test
    first, second = (each(test.inputs(slice(None))) for each in run.method.networks)
    hits = (first + second).argmax(1) == test.labels
    assert scores["test_acc"] == pytest.approx(100 * hits.double().mean().item(), abs=1e-3)
    assert run.is_ensemble()


@pytest.mark.usefixtures("no_workers")
def test_the_command_runs_other_noise_under_the_papers_recipe(cli):
    flags = "--datasets digits --methods jocor --noise asym:0.4 --epochs 2 --seeds 1"
    result = cli(f"reproduce jocor-mnist {flags}")
    assert result.exit_code == 0
    assert "jocor†" in result.output.split("difference")[1]
    assert "Did you mean 'jocor-mnist'" in cli("reproduce jocor").output
