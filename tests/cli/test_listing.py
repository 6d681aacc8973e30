import pytest

from dat_bench.methods import METHODS
from dat_bench.methods.settings import declared_settings


def words(result):
    return " ".join(result.output.split())


def test_methods_stand_by_family_with_year_cost_and_what_they_are_told(cli):
    selection = words(cli("list")).split("(--methods selection):")[1].split("(--methods")[0]
    assert "coteaching 2018 2x Co-teaching, told the noise rate" in selection
    assert " gce " not in selection


@pytest.mark.parametrize("name", sorted(METHODS))
def test_each_method_shows_all_its_settings(cli, name):
    shown = words(cli(f"list {name}"))
    assert f"about {METHODS[name].passes:g}x" in shown
    assert all(f" {each}=" in shown for each in declared_settings(METHODS[name]))


def test_a_method_shows_its_citation_however_it_is_spelled(cli):
    shown = words(cli("list Meta_Weight_Net"))
    assert "@inproceedings{shu2019meta, author = {Shu, Jun" in shown
    assert "Is told a trusted set" in shown
    assert "Did you mean 'promix'" in words(cli("list promx"))


@pytest.mark.usefixtures("examples")
def test_a_plugins_method_stands_among_the_others(cli):
    assert "centroids 1x" in words(cli("list")).split("(--methods others):")[1]
