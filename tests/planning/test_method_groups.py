import pytest

from dat_bench import UsageError
from dat_bench.config.experiment import read_experiment
from dat_bench.config.papers import FAMILIES, paper_of
from dat_bench.methods import METHODS
from dat_bench.planning.method_groups import expand, groups
from dat_bench.planning.plan import make_plan


def planned(methods, noise="sym:0.2", **options):
    plan = make_plan(read_experiment(methods=methods, seeds=1, noise=noise, **options))
    return [job.spec.method for job in plan.jobs]


def test_the_families_divide_the_methods_and_quick_has_one_of_each():
    found = groups()
    assert sorted(name for each in FAMILIES for name in found[each.group]) == sorted(METHODS)
    assert [paper_of(each).family for each in found["quick"]] == FAMILIES[:-1]
    assert not found.keys() & METHODS.keys()


def test_groups_and_names_mix_and_nothing_runs_twice():
    found = planned("ce,Transition_Matrix,forward")
    assert sorted(found) == ["ce", "forward", "forward-oracle", "volminnet"]


def test_a_group_leaves_out_what_cannot_run():
    assert set(groups()["quick"]) - set(planned("quick")) == {"glc", "crowd-em"}
    assert "glc" in planned("quick", trusted=50)
    assert "forward-oracle" not in planned("transition-matrix", "open:0.2")


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ("ce,trusted", "--trusted 100"),
        ("quick,glc", "--trusted 100"),
        ("ce,crowds", "--annotations"),
        ("others", "none is loaded"),
        ("robust", "Did you mean 'robust-losses'"),
    ],
)
def test_what_was_asked_for_is_never_quietly_left_out(methods, message):
    with pytest.raises(UsageError, match=message):
        planned(methods)


def test_a_plugin_may_be_named_like_a_group(monkeypatch):
    monkeypatch.setitem(METHODS, "selection", METHODS["ce"])
    assert expand(["selection"]) == {"selection": True}
