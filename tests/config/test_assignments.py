"""`--set` reads each value by the declared type of its setting."""

from pathlib import Path
from typing import Literal

import pytest

from dat_bench import UsageError
from dat_bench.config.experiment import read_experiment
from dat_bench.methods import METHODS, setting
from dat_bench.planning.plan import make_plan
from dat_bench.results.rows import as_words


class Typed(METHODS["ce"]):
    name = "typed"
    text: str = setting("")
    file: Path | None = setting(None)
    norm: Literal["L1", "L2", "none"] = setting("L1")
    widths: list[int] = setting([8])
    pair: tuple[float, str] | None = setting(None)
    limit: int | None = setting(1)
    on: bool = setting(False)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(METHODS, "typed", Typed)


def values(name, given, config=None):
    plan = make_plan(read_experiment(config, methods="typed", noise="clean", seeds=1, set=given))
    return [job.spec.settings[name] for job in plan.jobs]


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("text", "L2", ["L2"]),
        ("text", "none,5,True,a=b", ["none", "5", "True", "a=b"]),
        ("text", '"a, b",""', ["a, b", ""]),
        ("file", "/Data/W.pt,None", [str(Path("/Data/W.pt")), None]),
        ("norm", "l2,NONE", ["L2", "none"]),
        ("widths", "64,32", [[64, 32]]),
        ("widths", "64", [[64]]),
        ("widths", "[64, 32],(16),[]", [[64, 32], [16], []]),
        ("pair", "(0.5,Mean),none", [[0.5, "Mean"], None]),
        ("limit", "none,3", [None, 3]),
        ("on", "TRUE,no", [True, False]),
    ],
)
def test_values_keep_their_meaning_and_can_be_typed_again(name, typed, expected):
    assert values(name, f"typed.{name}={typed}") == expected
    assert values(name, [f"typed.{as_words({name: each})}" for each in expected]) == expected


def test_two_flags_for_one_setting_run_both_and_win_over_a_file(tmp_path):
    (tmp_path / "a.toml").write_text("set.typed.limit = [8, 9]\nset.typed.widths = [4, 2]\n")
    flags = ["typed.limit=2", "Typed.LIMIT=3,4"]
    assert values("limit", flags, tmp_path / "a.toml") == [2, 3, 4]
    assert values("widths", flags, tmp_path / "a.toml") == [[4, 2]] * 3
    assert values("widths", {"typed.widths": [[1], (2, 3)]}) == [[1], [2, 3]]


@pytest.mark.parametrize("typed", ["widths=a", "limit=true", "on=none", "norm=L3"])
def test_a_value_of_another_type_is_refused(typed):
    with pytest.raises(UsageError, match=f"Bad typed.{typed.partition('=')[0]}"):
        values("on", f"typed.{typed}")
