"""Choosing what a report shows, and putting it into a two-column paper."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import AWKWARD, make_record, program

import dat_bench
from dat_bench import UsageError
from dat_bench.config.papers import PAPERS
from dat_bench.methods import METHODS
from dat_bench.report.references import references
from dat_bench.results.folder import ResultsFolder

ROWS = [("ce", {}), ("gce", {}), ("coteaching", {}), ("dat", {"beta": 1}), ("dat", {"beta": 15})]


@pytest.fixture
def stored(cli):
    """Each row is two points better than the one before."""
    folder, rng = ResultsFolder("results"), np.random.default_rng(0)
    folder.create()
    for name in ("mnist", AWKWARD):
        for noise in ("clean", "sym:0.2", "sym:0.5", "pair:0.4"):
            for at, (method, settings) in enumerate(ROWS):
                for seed in range(3):
                    curve = [50, 80 + 2 * at + rng.random()]
                    record = make_record(method, curve, settings=settings, noise=noise, seed=seed)
                    record.spec.dataset, record.spec.data_fingerprint = name, str(len(name))
                    record.run_id += str(len(name))
                    record.privileges = ["noise_rate"] * (method == "coteaching")
                    folder.save(record)
    return cli


@pytest.fixture
def report(stored, monkeypatch):
    monkeypatch.setattr("dat_bench.report.write._figures", lambda *_: {})
    return dat_bench.write_report


def rows(table):
    return [row[0] for row in table.rows]


def test_every_table_has_the_papers_names_in_one_order(report):
    found = report(rule="validation")
    order = ["DAT (beta=15)", "DAT (beta=1)", "Co-teaching†", "GCE", "CE"]
    assert all(rows(each) == order for each in found.tables)
    assert not any("last" in each.heading for each in found.tables)
    across = found.tables[0]
    assert (across.groups[1:], len(across.bold)) == ((AWKWARD,) * 4 + ("mnist",) * 4, 8)
    assert {row for row, _ in across.bold} == {0}


def test_flags_keywords_and_a_file_choose_alike(report, cli):
    flags = "--methods ce,Co-teaching,dat --datasets MNIST --noise sym:0.5,20%,clean --rule last"
    said = cli(f"report {flags} --rename 'dat=DAT (ours)' --highlight 'dat (beta=15)' --out a")
    assert max(map(len, said.output.splitlines())) <= 80
    assert "index.html" in said.stderr
    Path("c.toml").write_text(
        'methods = "gce"\n[report]\nmethods = ["ce", "coteaching", "dat"]\ndatasets = "mnist"\n'
        'noise = ["sym:0.5,0.2", "clean"]\nrename.dat = "DAT (ours)"\nhighlight = "dat (beta=15)"'
    )
    [table] = report(config="c.toml", rule="last", out="b").main
    assert rows(table) == ["CE", "Co-teaching†", "DAT (ours) (beta=1)", "▸ DAT (ours) (beta=15)"]
    assert table.header == ["method", "sym 0.5", "sym 0.2", "clean"]
    assert Path("a/tables.md").read_bytes() == Path("b/tables.md").read_bytes()
    assert re.findall(r"@\w+\{(\w+)", Path("b/references.bib").read_text()) == [
        "han2018coteaching",
        "lecun1998gradient",
        "qu2021dat",
    ]


def test_rows_by_family(report):
    table = report(by_family=True).main[0]
    assert (rows(table)[:2], table.families[1]) == (["CE", "GCE"], "Robust losses")


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"methods": "gcee"}, "gce"),
        ({"noise": "sym:0.3"}, "There are: clean"),
        ({"rename": "dat"}, "METHOD=NAME"),
        ({"rule": "best"}, "rule"),
        ({"colour": "red"}, "report option"),
    ],
)
def test_a_bad_choice_writes_nothing(report, options, fault):
    with pytest.raises(UsageError, match=fault):
        report(**options)
    assert not Path("reports").exists()


def test_every_built_in_method_has_its_name_and_reference():
    assert set(PAPERS) <= set(METHODS)
    runs = pd.DataFrame({"method": [*PAPERS], "noise": "sym", "dataset": "x", "built_in": False})
    assert references([runs]).count("@") == len({each.key for each in PAPERS.values()} - {""})


def test_tables_and_figures_fit_a_two_column_paper(stored):
    options = {"rule": "last", "highlight": "dat", "by_family": True}
    found = dat_bench.write_report(**options)
    tables = [e for e in found.files if e.parent.name == "tables"]
    figures = [e for e in found.files if e.suffix == ".pdf"]
    assert sum("sweep-dat_beta" in each.name for each in figures) == 2
    assert all(b"/Type3" not in e.read_bytes() and b"/FontFile2" in e.read_bytes() for e in figures)
    body = [rf"\input{{{each.as_posix()}}}\clearpage" for each in tables]
    body += [
        rf"\begin{{figure}}\includegraphics{{{e.as_posix()}}}\end{{figure}}\clearpage"
        for e in figures
    ]
    Path("paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\setlength{\textwidth}{6.875in}\setlength{\columnsep}{0.3125in}"
        rf"\begin{{document}}{''.join(body)}\input{{reports/tables}}\end{{document}}"
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("Overfull.*|Float too large.*", done.stdout)
