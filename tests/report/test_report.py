from pathlib import Path

import pandas as pd
import pytest
from helpers import make_record

from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.curves import logged_curves
from dat_bench.report.markup import as_latex, as_markdown
from dat_bench.report.measures import LAST, VALIDATION
from dat_bench.report.ranking import rankings
from dat_bench.report.scoreboard import Scoreboard
from dat_bench.report.table import Table
from dat_bench.report.write import write_report
from dat_bench.results.folder import ResultsFolder
from dat_bench.results.frames import runs_frame


def tables(*records, measure=LAST):
    return [Scoreboard(each).table(measure) for each in comparisons_of(runs_frame(records))]


def respecified(record, **changes):
    return record.model_copy(update={"spec": record.spec.model_copy(update=changes)})


def store(*records):
    folder = ResultsFolder("results")
    folder.create()
    for record in records:
        folder.save(record)


def test_cells_show_mean_sd_n_failures_and_gaps():
    [table] = tables(
        *(make_record(test_acc=[0, acc], seed=seed) for seed, acc in enumerate([50, 52, 57])),
        make_record(seed=3, fields={"status": "failed"}),
        make_record(noise="clean"),
        make_record("coteaching", fields={"privileges": ["noise_rate"]}),
        make_record("dat-clean", fields={"privileges": ["trusted"], "status": "failed"}),
    )
    assert table.header == ["method", "clean", "sym 0.3"]
    assert table.rows == [
        ["ce", "60.0 (1)", "53.0 ± 3.6 (3, 1 failed)"],
        ["coteaching†", "–", "60.0 (1)"],
        ["dat-clean‡", "–", "1 failed"],
    ]
    for note in (
        "told the true noise rate",
        "clean labels",
        "2 of 7 runs failed",
        "different seeds",
    ):
        assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    "other",
    [
        make_record(lr=0.1),
        make_record(subset=100),
        make_record(trusted=5),
        make_record(val_fraction=0.3),
        respecified(make_record(), data_fingerprint="1"),
        respecified(make_record(), protocol=0),
    ],
)
def test_unlike_recipes_or_data_get_tables_of_their_own(other):
    first, second = tables(make_record(seed=1), other)
    assert first.title != second.title


@pytest.mark.parametrize(
    ("other", "labels"),
    [
        (make_record(settings={"q": 0.5}), ["ce", "ce (q=0.5)"]),
        (make_record(precision="bf16"), ["ce (bf16)", "ce (fp32)"]),
        (respecified(make_record(), method_code="1"), ["ce (m0)", "ce (m1)"]),
    ],
)
def test_unlike_settings_or_code_get_rows_of_their_own(other, labels):
    [table] = tables(make_record(seed=1), other)
    assert table.rows == [[label, "60.0 (1)"] for label in labels]


def test_one_run_under_two_names_for_its_data_counts_once():
    [table] = tables(make_record(), respecified(make_record(), dataset="copy"), make_record(seed=1))
    assert table.rows == [["ce", "60.0 ± 0.0 (2)"]]


def test_other_hardware_and_versions_are_noted_and_still_compared():
    elsewhere = {"environment": {"device": "cuda:1", "torch": "3"}}
    [table] = tables(make_record(), make_record("gce", fields=elsewhere, precision="bf16"))
    assert [row[0] for row in table.rows] == ["ce", "gce"]
    for note in ("precision: bf16, fp32", "device: cpu, cuda", "torch: 2, 3"):
        assert note in " ".join(table.notes)


def test_without_a_validation_split_its_table_says_so():
    [table] = tables(make_record(val_acc=[None, None], val_fraction=0), measure=VALIDATION)
    assert (table.rows, table.notes) == ([], ["No validation split."])


def test_the_oracle_appears_only_on_request(cli):
    store(make_record(test_acc=[70, 99, 60], val_acc=[5, 4, 3]))
    output = cli("report").output
    assert "60.0" in output.split('rule "last"')[1].split("rule")[0]
    assert "70.0" in cli("report --rule validation").output.split('rule "validation"')[1]
    cli("report")
    for text in (output, *(each.read_text() for each in Path("reports").glob("tables.*"))):
        assert "oracle" not in text
        assert "99.0" not in text
    assert "99.0" in cli("report --oracle").output.split("peeks at the test set")[1]
    means = pd.read_csv("reports/tables.csv", index_col="measure")["mean"]
    assert means.to_dict() == {"last": 60, "validation": 70, "oracle": 99, "seconds": 1}


def test_a_report_of_failures_alone_has_tables_and_no_figures(cli):
    store(make_record(fields={"status": "failed", "curves": {}, "environment": {}}))
    assert "1 failed" in cli("report").output
    assert {each.stem for each in Path("reports").glob("[!.]*")} == {
        "tables",
        "index",
        "references",
    }


def test_no_results_is_one_clear_line(cli):
    result = cli("report")
    assert (result.exit_code, result.output[:28]) == (2, "Error: No results in results")


def test_awkward_names_stay_text(cli):
    name = r"[b]a_b|$\input{x}$%<i>"
    table = Table("t", "h", ["method", "x"], [[name, "1 ± 2"]], [])
    assert (
        r"{[}b{]}a\_b\textbar{}\$\textbackslash{}input\{x\}\$\%\textless{}i\textgreater{} & 1 $\pm$"
        in as_latex([table])
    )
    assert r"| \[b\]a_b\|\$\\input{x}\$%\<i\> |" in as_markdown([table])
    store(make_record(settings={"note": name}))
    assert name in cli("report").output


def test_a_wide_table_is_split_and_never_cut():
    table = Table("t", "h", ["method", *"abcde"], [["ce", *["x" * 17] * 5]], [])
    assert list(table.pages(50)) == [[0, 1, 2], [0, 3, 4], [0, 5]]


def test_ranks_count_each_data_set_once_by_its_contents():
    def together(*changes):
        records = [
            make_record(method, noise=f"sym:{rate}", lr=0.1 + at)
            for at in range(len(changes))
            for method in ("ce", "gce", "mae")
            for rate in (0.2, 0.4)
        ]
        for at, record in enumerate(records):
            record.spec.dataset, record.spec.data_fingerprint, size = changes[at // 6]
            record.spec.recipe["image_size"] = size
        found = rankings([*map(Scoreboard, comparisons_of(runs_frame(records)))], LAST)
        return [each.settings for each in found if each.slug == "all"]

    assert together(("x", "1", 8), ("x", "2", 8)) == [4]
    assert together(("x", "1", 8), ("y", "1", 8)) == []
    assert together(("x", "1", 8), ("x", "2", 16)) == []


def test_a_logged_curve_may_have_gaps(tmp_path):
    records = [make_record(seed=seed, test_acc=(50, 60, 70)) for seed in range(3)]
    records[0].curves["late"], records[1].curves["late"] = [None, 1, 2], [None, None, 4]
    ResultsFolder(tmp_path).create()
    for each in records:
        ResultsFolder(tmp_path).save(each)
    [comparison] = comparisons_of(runs_frame(records))
    [curves] = logged_curves(comparison, {each.run_id: each for each in records}).values()
    assert curves["sym 0.3"]["ce"].mean.tolist()[1:] == [1, 3]
    write_report(tmp_path, out=tmp_path)
    assert '"means":{"0":[null,1.0,3.0]}' in (tmp_path / "index.html").read_text(encoding="utf-8")
    assert len([*tmp_path.glob("*-logged-late.*")]) == 2


def test_ce_on_the_true_labels_is_a_row_that_no_test_counts():
    noisy = [make_record(e, noise=n) for e in ("ce", "gce") for n in ("sym:0.2", "sym:0.4")]
    ceiling = [make_record(test_acc=[0, 98 + e], seed=e, noise="true-labels") for e in range(2)]
    [table], [without] = tables(*noisy, *ceiling), tables(*noisy)
    assert table.rows == [*without.rows, ["CE on the true labels", *["98.5 ± 0.7 (2)"] * 2]]
    assert (table.bold, table.notes) == (without.bold, without.notes)
    assert tables(*ceiling)[0].rows == [["ce", "98.5 ± 0.7 (2)"]]
    [wider] = tables(*noisy, *ceiling, make_record("gce", noise="true-labels"))
    assert wider.header == ["method", "true-labels", "sym 0.2", "sym 0.4"]
