import numpy as np
import pandas as pd
import pytest
from helpers import make_record
from scipy import stats

from dat_bench.report import statistics
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.measures import LAST
from dat_bench.report.ordering import best_first
from dat_bench.report.ranking import rankings
from dat_bench.report.scoreboard import Scoreboard
from dat_bench.results.frames import runs_frame

TABLES = 1000


def test_an_interval_by_hand():
    # Student's 97.5% point with 2 degrees of freedom is 4.303.
    assert statistics.margin(np.array([3.0, np.nan]), np.array([3, 1])) == pytest.approx(
        [4.303 * 3 / 3**0.5, np.nan], abs=1e-3, nan_ok=True
    )


def test_differences_are_scipys_paired_test_on_the_shared_seeds():
    scores = np.random.default_rng(0).normal(size=(7, 2))
    scores[0, 0] = scores[5, 1] = np.nan
    expected = stats.ttest_rel(*scores.T, nan_policy="omit")
    found = statistics.differences(scores)
    interval = expected.confidence_interval()
    assert (found.n[0, 1], found.p[0, 1]) == (5, pytest.approx(expected.pvalue))
    assert found.mean[0, 1] + found.margin[0, 1] == pytest.approx(interval.high)


def test_holm_by_hand():
    corrected = statistics.holm(np.array([0.04, np.nan, 0.01, 0.03]))
    assert corrected == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


def test_a_lucky_tie_of_differences_proves_nothing():
    step = 100 / 450
    scores = np.array([[90, 90 + step], [92, 92 + step]])
    assert statistics.differences(scores, step).p[0, 1] > 0.1


def false_alarms(methods, seeds, spreads=(1,), tables=TABLES, samples=450):
    """Among equal methods: the share of tables with a star, and how often one is called beaten.

    The second is for the kind of method, by its spread, to which that happens most.
    """
    rng, starred, beaten, spreads = np.random.default_rng(0), 0, 0, np.resize(spreads, methods)
    for _ in range(tables):
        scores = 80 + 3 * rng.normal(size=(seeds, 1)) + rng.normal(size=(seeds, methods)) * spreads
        found = statistics.differences(
            (scores * samples / 100).round() * 100 / samples, 100 / samples
        )
        starred += (statistics.against(found, 0) <= statistics.LEVEL).any()
        beaten += statistics.beaten(found).any(1)
    return starred / tables, max(beaten[spreads == each].mean() for each in set(spreads)) / tables


@pytest.mark.parametrize(
    ("methods", "seeds", "spreads"),
    [(2, 3, (1,)), (4, 3, (1,)), (8, 5, (0.2, 1, 5)), (25, 10, (1,))],
)
def test_equal_methods_are_called_different_no_more_often_than_stated(methods, seeds, spreads):
    sampling_error = (0.05 * 0.95 / TABLES) ** 0.5
    assert max(false_alarms(methods, seeds, spreads)) <= 0.05 + 2 * sampling_error


def test_critical_values_are_those_of_the_tables():
    found = [statistics.dunnett_quantile(*each) for each in ((1, 2), (2, 10), (9, 20))]
    assert found == pytest.approx([2.92, 2.15, 2.60], abs=0.005)
    expected = stats.studentized_range.ppf(0.95, 12, np.inf)
    assert statistics.range_quantile(12) == pytest.approx(expected, abs=1e-4)


def test_three_seeds_tell_a_large_gap_among_many_methods():
    scores = np.random.default_rng(0).normal(size=(3, 20)) - 8.7 * (np.arange(20) > 1)
    assert (
        statistics.beaten(statistics.differences(scores)).any(1).tolist()
        == [False] * 2 + [True] * 18
    )


def test_ranks_by_hand():
    found = statistics.mean_ranks(np.array([[9, 5, 1], [9, 5, 1], [5, 9, 1], [9, 5, 1.0]]))
    assert found.mean.tolist() == [1.25, 1.75, 3]
    # Friedman's statistic is 6.5 on 2 degrees of freedom; Nemenyi's q for three is 2.343.
    assert found.p == pytest.approx(np.exp(-6.5 / 2))
    assert found.critical == pytest.approx(2.343 * (3 * 4 / 24) ** 0.5, abs=1e-3)
    assert statistics.mean_ranks(np.ones((2, 3))).p == 1


def records(scores, noise="sym:0.3"):
    return [
        make_record(method, [0, score], seed=seed, noise=noise)
        for method, some in scores.items()
        for seed, score in enumerate(some)
    ]


def board(scores, baseline=None):
    [comparison] = comparisons_of(runs_frame(records(scores)))
    return Scoreboard(comparison, baseline)


def test_pairing_finds_a_small_steady_gap_and_only_that():
    base = np.array([50, 60, 70, 80, 65])
    steady, erratic = base + np.array([[2, 2.1, 1.9, 2, 2], [5, -2, 4, -1, 3]])
    found = board({"ce": base, "dat": steady, "gce": erratic, "mae": [99]})
    assert (found.table(LAST).bold, found.table(LAST).underlined) == ({(3, 1)}, {(1, 1), (2, 1)})
    assert "one seed is not tested" in " ".join(found.table(LAST).notes)
    assert [row[1] for row in found.difference_table(LAST).rows] == [
        "65.0 [51.1, 78.9]",
        "+2.0 [+1.9, +2.1] *",
        "+1.8 [-2.1, +5.7]",
        "+49.0 too few seeds",
    ]
    assert board({"ce": base, "dat": steady}, "DAT").difference_table(LAST).rows[0][1][:4] == "-2.0"


def test_one_seed_and_few_seeds_are_called_that():
    single = board({"ce": [50], "dat": [90]}).table(LAST)
    assert (single.bold, single.underlined, single.notes[2][:8]) == ({(1, 1)}, set(), "One seed")
    assert "With 2 seeds" in " ".join(board({"ce": [5, 6], "dat": [9, 7]}).table(LAST).notes)


def test_runs_with_other_labels_are_not_paired():
    stored = records({"ce": [50, 60, 70], "dat": [51, 61, 71]})
    for each in stored:
        each.data["pairing"] = each.spec.method
    [comparison] = comparisons_of(runs_frame(stored))
    table = Scoreboard(comparison).difference_table(LAST)
    assert table.rows[1] == ["dat", "–"]
    assert "are not paired" in " ".join(table.notes)


def ranked(*more):
    scores = {"ce": [1], "dat": [3], "gce": [2]}
    stored = [each for rate in range(1, 7) for each in records(scores, f"sym:0.{rate}")]
    [ranking] = rankings([*map(Scoreboard, comparisons_of(runs_frame([*stored, *more])))], LAST)
    return ranking


def test_a_method_with_few_cells_is_not_ranked_and_an_extra_cell_changes_nothing():
    ranking = ranked(*records({"mae": [9]}), *records({"ce": [99]}, "clean"))
    assert (ranking.ranks.to_dict(), ranking.settings) == ({"dat": 1, "gce": 2, "ce": 3}, 6)
    assert "every setting: mae" in ranking.notes[0]


def test_a_failed_run_lowers_a_rank_and_is_named():
    lucky = [each for rate in range(1, 7) for each in records({"mae": [9]}, f"sym:0.{rate}")]
    lucky[0].status = "failed"
    ranking = ranked(*lucky)
    assert ranking.ranks["mae"] == (4 + 5) / 6
    assert (ranking.names["mae"], ranking.notes) == (
        "mae (1 failed)",
        ["A failed run counts as 0."],
    )


def test_no_method_gains_by_skipping_or_failing():
    standings = pd.DataFrame({"skips": [89, 79, None], "a": [90, 80, 20], "b": [91, 81, 30]})
    assert best_first(standings) == ["b", "a", "skips"]
    stored = records({"ce": [80, 40], "quits": [79, 0], "late": [79]})
    stored[3].status = "failed"
    [comparison] = comparisons_of(runs_frame(stored))
    assert best_first(Scoreboard(comparison).standings(LAST))[0] == "ce"
    [comparison] = comparisons_of(runs_frame(stored[:4]))
    assert Scoreboard(comparison).table(LAST).bold == {(0, 1)}
