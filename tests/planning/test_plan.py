"""From flags and files to jobs, with no training."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ROOT

import dat_bench
from dat_bench import UsageError
from dat_bench.config.experiment import read_experiment
from dat_bench.data.real_noise import REAL_NOISE
from dat_bench.methods import METHODS
from dat_bench.planning.devices import Machine
from dat_bench.planning.grid import resolve_grids
from dat_bench.planning.plan import make_plan


def jobs(config=None, **options):
    return make_plan(read_experiment(config, **{"devices": "cpu"} | options)).jobs


def ids(config=None, **options):
    return [job.spec.run_id for job in jobs(config, **options)]


def test_all_means_every_method_that_can_run():
    def names(**options):
        return {job.spec.method for job in jobs(methods="all", seeds=1, noise="clean", **options)}

    assert set(METHODS) - names(trusted=50) == {"soft-labels", "crowd-layer", "crowd-em"}
    assert names(trusted=50) - names() == {"ce-clean", "dat-clean", "glc", "meta-weight-net"}


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(METHODS["ce"], "requires", ("no_such_package",))
    with pytest.raises(UsageError, match="pip install no_such_package"):
        jobs()


@pytest.mark.parametrize(
    "change",
    [
        {"set": "dat.beta=7"},
        {"set": "recipe.lr=0.01"},
        {"epochs": 7},
        {"subset": 500},
        {"trusted": 10},
        {"val_fraction": 0.2},
        {"precision": "bf16"},
        {"backbone": "small-cnn"},
        {"noise": "sym:0.2000001"},
        {"first_seed": 3},
    ],
    ids=str,
)
def test_any_change_names_other_runs(change):
    base = {"methods": "dat", "precision": "fp32"}
    assert not set(ids(**base)) & set(ids(**base | change))


def test_spelling_resources_and_diagnostics_do_not():
    same = {"set": {"DAT.Alpha": "0.0050"}, "epochs": "60", "jobs": 1, "divergence": True}
    assert ids(methods="dat") == ids(methods="DAT, dat", recipe="digits", subset=1347, **same)


def test_a_config_file_equals_its_flags_and_flags_win(tmp_path):
    config = tmp_path / "experiment.toml"
    config.write_text(
        '\ufeffSeeds = 2\r\nfirst-seed = 1\r\nnoise = ["sym:0.2"]\r\n[set]\r\ndat.alpha = 0\r\n'
        '[[grid]]\r\nmethods = "ce"\r\n[[grid]]\r\nmethods = ["dat"]\r\nset.dat.beta = [1, 2]\r\n',
        encoding="utf-8",
        newline="",
    )
    flags = {"first_seed": 1, "noise": "sym:0.2", "set": ["dat.alpha=0", "dat.beta=1,2"]}
    assert set(ids(config)) == set(ids(methods="ce,dat", seeds=2, **flags))
    assert len(ids(config)) == 6
    assert len(ids(config, seeds=1, methods="gce")) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 3", "'seeds'"),
        ("seeds = ", "line 1"),
        ("grid = 3", "grid"),
        ("", "empty"),
        ("noise = 0.2", "noise"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text + "\n")
    with pytest.raises(UsageError, match=message):
        jobs(tmp_path / "bad.toml")


CONFIGS = sorted([*ROOT.glob("experiments/*.toml"), *ROOT.glob("experiments/leaderboard/*.toml")])


@pytest.mark.parametrize("config", CONFIGS, ids=lambda p: p.name)
def test_the_committed_experiments_are_valid(config, monkeypatch, tmp_path):
    for name, each in REAL_NOISE.items():
        (folder := tmp_path / "real" / each.folder).mkdir(parents=True)
        (folder / "train.csv").write_text("tempo,label\n60,blues\n120,pop\n")
        (folder / "test.csv").write_text("tempo,label\n70,blues\n110,pop\n")
        monkeypatch.setitem(REAL_NOISE, name, replace(each, mend=lambda tables: tables))
    # Frozen features would need the images and the model, which are downloads.
    options = {"devices": "cpu", "subset": 1000, "data_dir": tmp_path, "frozen": False}
    experiment = read_experiment(config, **options)
    assert resolve_grids(experiment)


def test_a_recipe_carries_its_papers_settings_and_the_user_overrides_them():
    options = {"methods": "dat", "recipe": "dat-paper", "backbone": "mlp"}
    job = jobs(**options)[0]
    assert (job.spec.settings["beta"], job.changed_settings) == (5, {})
    assert jobs(set="dat.beta=9", **options)[0].changed_settings == {"beta": 9}


def test_the_longest_runs_start_first(tmp_path):
    experiment = read_experiment(
        methods="ce,dat", set="recipe.epochs=2,20", seeds=1, noise="clean", out=tmp_path
    )
    order = [(job.spec.method, job.spec.recipe.epochs) for job in make_plan(experiment).pending]
    assert order == [("dat", 20), ("ce", 20), ("dat", 2), ("ce", 2)]


def test_on_a_gpu_only_built_in_methods_are_replayed_unasked(monkeypatch, examples):
    def executions(devices, **options):
        monkeypatch.setattr(
            "dat_bench.planning.plan.find_machine", lambda _: Machine(devices, 2, "bf16")
        )
        grid = {"methods": "ce,centroids", "noise": "clean", "seeds": 1} | options
        return [job.spec.execution for job in make_plan(read_experiment(**grid)).jobs]

    assert executions(["cuda:0"]) == ["graph", "eager"]
    assert executions(["cuda:0"], execution="graph") == ["graph"] * 2
    assert executions(["cuda:0"], debug=True) == executions(["cpu"]) == ["eager"] * 2


@pytest.mark.usefixtures("no_workers")
def test_shards_cover_the_grid_once_and_weigh_alike(cli):
    grid = {"methods": "ce,dat,dividemix,disc", "set": "recipe.epochs=1,3", "subset": 100}
    plans = [make_plan(read_experiment(shard=f"{at}/3", **grid)) for at in (1, 2, 3)]
    ids = [job.spec.run_id for plan in plans for job in plan.jobs]
    assert sorted(ids) == sorted(job.spec.run_id for job in plans[0].grid)
    costs = [sum(job.cost for job in plan.jobs) for plan in plans]
    assert max(costs) < 1.05 * min(costs)

    command = "run --methods ce --noise sym:0.2 --epochs 1 --jobs 1"
    cli(f"{command} --shard 1/2 --out a")
    assert "2 done, 0 running, 0 failed, 1 missing" in cli("status a").output
    cli(f"{command} --shard 2/2 --out b")
    assert "3 done, 0 running, 0 failed, 0 missing" in cli("status a b").output
    assert "0 to run" in cli(f"{command} --shard 9/9 --out c").output
    shutil.copytree("a/runs", "b/runs", dirs_exist_ok=True)
    assert len(dat_bench.load_runs("a", "b")) == 3
    assert not Path("c").exists()
