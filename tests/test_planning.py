"""From flags and files to jobs, with no training."""

import importlib
from pathlib import Path

import pytest
import torch

from dat_bench import UsageError
from dat_bench.data.sources import DATASETS
from dat_bench.methods import METHODS
from dat_bench.runner.contests import contests_of
from dat_bench.runner.devices import Machine, find_machine
from dat_bench.runner.experiment import read_experiment
from dat_bench.runner.fingerprint import code_fingerprint
from dat_bench.runner.plan import make_plan


def jobs(config=None, **options):
    return make_plan(read_experiment(config, **{"devices": "cpu"} | options)).jobs


def ids(config=None, **options):
    return [job.spec.run_id for job in jobs(config, **options)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--methods dta", "Did you mean 'dat'?"),
        ("--datasets minst", "Did you mean 'mnist'?"),
        ("--noise symmetric:0.2", "Did you mean 'sym'?"),
        ("--recipe dat-papr", "Did you mean 'dat-paper'?"),
        ("--backbone resnet8", "Did you mean 'resnet18'?"),
        ("--set dat.bta=3", "Did you mean 'beta'?"),
        ("--set recipe.rl=3", "Unknown recipe setting"),
        ("--noise sym:20", "from 0 to 1"),
        ("--noise sym:0,2", "from 0 to 1"),
        ("--noise sym:nan", "from 0 to 1"),
        ("--noise sym", "needs a rate"),
        ("--noise clean:0.2", "takes no rate"),
        ("--set dat.beta=-1", "beta must be auto, or a number from 0"),
        ("--set dat.beta=inf", "finite"),
        ("--set gce.q=high", "valid number"),
        ("--set dat.loss=june", "'march'"),
        ("--set beta=3", "dat.beta=15"),
        ("--set dat.held_out=true", "sample_share"),
        ("--methods ce --set dat.beta=3", "not among --methods"),
        ("--methods dat-clean", "--trusted"),
        ("--set coteaching.noise_rate=1.5", "below 1"),
        ("--methods forward-oracle --noise open:0.2", "has none"),
        ("--noise human:worse", "Did you mean 'worst'?"),
        ("--noise human:worst", "CIFAR-10"),
        ("--noise matrix:nowhere.csv", "Cannot read"),
        ("--plugin nowhere.py", "existing file"),
        ("--methods ,", "methods"),
        ("--seeds 0", "seeds"),
        ("--seeds 100000000", "at most"),
        ("--epochs 0", "epochs"),
        ("--epochs 3 --set recipe.epochs=4", "twice"),
        ("--val-fraction 1", "val_fraction"),
        ("--subset 5000", "only 1347"),
        ("--subset 5", "fewer than 10"),
        ("--backbone cnn9", "at least 28x28"),
        ("--precision fp8", "'bf16'"),
        ("--jobs 0", "jobs"),
        ("--devices 99", "devices"),
        ("--devices cpu --execution graph", "CUDA"),
        ("--config nowhere.toml", "Cannot read"),
        ("--datasets nowhere/photos", "no file or folder"),
        ("--label-column y", "for your own data"),
        ("--shard 0/4", "I from 1"),
        ("--shard 5/4", "I from 1"),
        ("--tuned", "First run `dat-bench tune`"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(cli, flags, message):
    result = cli(f"run {flags}")
    assert result.exit_code == 2
    assert message in result.output
    assert len(result.output.splitlines()) == 1
    assert not Path("results").exists()


def test_all_means_every_method_that_can_run():
    def names(**options):
        return {job.spec.method for job in jobs(methods="all", seeds=1, noise="clean", **options)}

    assert names(trusted=50) == set(METHODS)
    assert names() == set(METHODS) - {"ce-clean", "dat-clean"}


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(METHODS["ce"], "requires", ("no_such_package",))
    with pytest.raises(UsageError, match="pip install no_such_package"):
        jobs()


def test_a_dry_run_lists_the_runs_and_writes_nothing(cli):
    output = cli("run --methods Co-Teaching --noise pair:0.3 --first-seed 5 --dry-run").output
    assert "Data set digits, recipe digits" in output
    assert "digits pair:0.3 coteaching seed 7" in output
    assert not list(Path().iterdir())


def test_list_shows_everything_that_has_a_name(cli):
    output = cli("list").output
    for word in [*METHODS, "beta=", "cifar100", "asym", "preact-resnet18", "jocor-mnist"]:
        assert word in output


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


@pytest.mark.parametrize(
    "config", sorted(Path(__file__).parents[1].glob("experiments/*.toml")), ids=lambda p: p.name
)
def test_the_committed_experiments_are_valid(config, monkeypatch, tmp_path):
    (tmp_path / "real/music").mkdir(parents=True)
    (tmp_path / "real/music/train.csv").write_text("tempo,label\n60,blues\n120,pop\n")
    monkeypatch.setitem(DATASETS, "cifar10-jpeg", DATASETS["cifar10"])
    experiment = read_experiment(config, devices="cpu", subset=1000, data_dir=tmp_path)
    assert contests_of(experiment)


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


def test_code_changes_the_fingerprint_and_prose_does_not(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_constants.py").write_text("SCALE = 2\n")
    source = (
        "from dat_bench.methods import LossMethod\n"
        "def scale():\n    from my_constants import SCALE\n"
        'class Mine(LossMethod):\n    """Doc."""\n    power = 1\n'
    )
    file = tmp_path / "my_loss.py"
    file.write_text(source)
    method = importlib.import_module("my_loss").Mine
    first = code_fingerprint(method)
    file.write_text(source.replace("Doc.", "Other words.") + "\n# A comment.\n")
    assert code_fingerprint(method) == first
    file.write_text(source.replace("power = 1", "power = 2"))
    second = code_fingerprint(method)
    (tmp_path / "my_constants.py").write_text("SCALE = 3\n")
    assert len({first, second, code_fingerprint(method)}) == 3


@pytest.fixture
def two_cards(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    capabilities = {"cuda:0": (9, 0), "cuda:1": (7, 5)}
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.get)


def test_every_visible_card_is_used_and_bfloat16_only_if_all_have_it(two_cards):
    assert find_machine(["auto"]).devices == ["cuda:0", "cuda:1"]
    assert find_machine(["auto"]).best_precision() == "fp32"
    assert find_machine(["0"]).best_precision() == "bf16"
    assert find_machine(["cpu"]).on_cpu
    with pytest.raises(UsageError, match="cuda:0, cuda:1"):
        find_machine(["2"])


def test_workers_share_cards_evenly():
    cards = ["cuda:0", "cuda:1"]
    assert Machine(cards, 16).slots({"mlp"}, None) == cards * 4
    assert Machine(cards, 16).slots({"mlp", "cnn9"}, None) == cards * 2
    assert Machine(cards, 1).slots({"mlp"}, None) == cards
    assert Machine(cards, 16).slots({"mlp"}, 3) == [*cards, "cuda:0"]


@pytest.mark.parametrize("cores", [1, 2, 12, 64])
@pytest.mark.parametrize("backbone", ["mlp", "cnn9"])
def test_cores_are_filled_and_never_oversubscribed(cores, backbone):
    machine = Machine(["cpu"], cores)
    for asked in (None, 500):
        assert len(machine.slots({backbone}, asked)) * machine.threads(backbone) == cores


def test_on_a_gpu_only_built_in_methods_are_replayed_unasked(monkeypatch, examples):
    def executions(devices, **options):
        monkeypatch.setattr(
            "dat_bench.runner.plan.find_machine", lambda _: Machine(devices, 2, "bf16")
        )
        grid = {"methods": "ce,centroids", "noise": "clean", "seeds": 1} | options
        return [job.spec.execution for job in make_plan(read_experiment(**grid)).jobs]

    assert executions(["cuda:0"]) == ["graph", "eager"]
    assert executions(["cuda:0"], execution="graph") == ["graph"] * 2
    assert executions(["cuda:0"], debug=True) == executions(["cpu"]) == ["eager"] * 2
