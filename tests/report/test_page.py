"""The report's page in a headless Chromium, and its LaTeX in pdfLaTeX."""

import html
import re
import subprocess
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from helpers import AWKWARD, make_record, program

import dat_bench
from dat_bench.results.folder import ResultsFolder

METHODS = ["ce", "dat", *(f"method-{at}" for at in range(22)), "odd"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = ResultsFolder(tmp_path_factory.mktemp("results"))
    folder.create()
    rng = np.random.default_rng(0)
    for dataset, noise in (("plain", "sym:0.2"), ("plain", "pair:0.4"), (AWKWARD, "sym:0.2")):
        for at, method in enumerate(METHODS):
            for seed in range(3):
                # By the last epoch the first methods lead, and by validation the last.
                curve = [10 + 3 * at, 90 - 3 * at + rng.random()]
                settings = {"note": AWKWARD} if method == "odd" else {}
                record = make_record(method, curve, [9, 1], {}, settings, noise=noise, seed=seed)
                record.spec.dataset = dataset
                record.spec.data_fingerprint = str(len(dataset))
                record.run_id += str(len(dataset))
                record.seconds = 1 + at % 5
                record.detection = {"auroc": 90 - at, "ap": 80 - at}
                record.data = {"noise_counts": [[8, 2], [1, 9]], "class_names": ["a", AWKWARD]}
                record.status = "failed" if (at, seed) == (1, 2) else "ok"
                folder.save(record)
    dat_bench.write_report(folder.path, out=folder.path)
    return folder.path


@pytest.fixture
def page(browser, report):
    opened, troubles = browser.new_context(offline=True).new_page(), []
    opened.on("pageerror", lambda error: troubles.append(error))
    opened.on("request", lambda request: troubles.append(request.url))
    opened.goto((report / "index.html").as_uri())
    yield opened
    assert troubles == [(report / "index.html").as_uri()]
    assert opened.evaluate("window.hacked") is None


def names(page):
    return page.locator("table.leaderboard:visible").last.locator("tbody th").all_inner_texts()


def test_the_leaderboard_comes_first_and_follows_its_controls(page):
    sections = page.locator("h2").evaluate_all("all => all.map(each => each.id)")
    assert " ".join(sections) == "leaderboard curves memorisation detection time noise protocol"
    assert names(page)[:2] == ["ce", "dat"]
    assert "n=2, 1 failed" in page.locator("table.leaderboard:visible").last.inner_text()
    page.check("input[value=validation]")
    assert names(page)[0] == f"odd (note={AWKWARD})"

    heading = page.locator("table.leaderboard:visible").last.get_by_role("button", name="pair 0.4")
    heading.click()
    heading.click()
    assert names(page)[0] == "ce"

    assert page.locator("table.leaderboard:visible").count() == 2
    page.select_option("select[name=noise]", "pair 0.4")
    shown = page.locator("table.leaderboard:visible thead th:visible").all_inner_texts()
    assert shown == ["method", "pair 0.4", "seconds"]
    page.select_option("select[name=noise]", "")
    page.select_option("select[name=dataset]", AWKWARD)
    assert all(each.startswith(AWKWARD) for each in page.locator("h3:visible").all_inner_texts())


def test_with_25_methods_nothing_is_tangled(page):
    lines = "all => Math.max(...all.map(each => each.querySelectorAll('polyline').length))"
    assert page.locator("svg").evaluate_all(lines) == 2  # A method, and the baseline.
    dots = "all => all.map(each => [each.nextSibling.textContent.trim(), each.style.background])"
    colours = {tuple(each) for each in page.locator(".dot").evaluate_all(dots)}
    assert len(colours) == len(METHODS)

    chart = page.locator("svg[aria-label*='training time']:visible").last
    boxes = chart.locator(".name").evaluate_all("all => all.map(e => e.getBoundingClientRect())")
    assert len(boxes) == len(METHODS)
    for a, b in combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 3
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_latex_compiles_with_awkward_names(report):
    (report / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=report, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert r"{\bfseries\boldmath 90." in (report / "tables.tex").read_text(encoding="utf-8")


def test_the_pages_commands_ask_for_exactly_its_runs(cli):
    Path("it's; noisy.csv").write_text("\n".join(",".join(map(str, r)) for r in np.eye(10)[::-1]))
    shared = "--epochs 1 --subset 200 --set recipe.lr=0.002 --jobs 1"
    cli(f"run {shared} --methods ce,gce --set gce.q=0.5,0.9 --noise clean,sym:0.3 --seeds 2")
    cli(f'run {shared} --methods mae --noise "matrix:it\'s; noisy.csv" --first-seed 7 --seeds 1')
    cli(f"tune {shared} --methods ce --noise clean --trials 2 --seeds 1")
    cli(f"run {shared} --methods ce --noise clean --tuned --seeds 1")
    cli("report")
    [block] = re.findall(r"(?s)<pre>(.*?)</pre>", Path("reports/index.html").read_text("utf-8"))
    counts = []
    for line in html.unescape(block).splitlines():
        output = cli(f"{line.removeprefix('dat-bench ')} --dry-run").output
        counts += re.findall(r"(\d+) already done, 0 to run", output)
    assert sum(map(int, counts)) == len(ResultsFolder("results").ids()) == 16
