"""The report's page in a headless Chromium."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import AWKWARD, make_record
from playwright.sync_api import expect

import dat_bench
from dat_bench.results.folder import ResultsFolder

METHODS = ["ce", "dat", *(f"method-{at}" for at in range(9)), "odd"]
ODD = f"odd (note={AWKWARD})"


@pytest.fixture(autouse=True, scope="module")
def _no_figures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dat_bench.report.write._figures", lambda *_: {})
        yield


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = ResultsFolder(tmp_path_factory.mktemp("results"))
    folder.create()
    rng = np.random.default_rng(0)
    for dataset, noise in (("plain", "sym:0.2"), ("plain", "pair:0.4"), (AWKWARD, "sym:0.2")):
        for at, method in enumerate(METHODS):
            for seed in range(3 * ((at, noise) != (5, "pair:0.4"))):
                # By the last epoch the first methods lead, and by validation the last.
                curve = [10 + 3 * at, 90 - 3 * at * (at != 2) + rng.random()]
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
    return dat_bench.write_report(folder.path, out=folder.path)


@pytest.fixture
def opened(browser):
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page, troubles = context.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.extend([message.text] * (message.type == "error")))
    page.on("request", lambda request: troubles.extend(re.findall("^http.*", request.url)))

    def at(path, view=""):
        page.goto(Path(path).absolute().as_uri() + view)
        return page

    yield at
    assert (troubles, page.evaluate("window.hacked")) == ([], None)


@pytest.fixture
def page(opened, report):
    return opened(report.files[0])


def names(page, section="accuracy"):
    page.locator(f"#{section} h2").evaluate("each => each.scrollIntoView()")
    page.wait_for_selector(f"#{section} tbody th")
    return page.locator(f"#{section} table").first.locator("tbody th").all_inner_texts()


def copied(page, name):
    page.locator("#accuracy").get_by_role("button", name=name).click()
    return page.evaluate("navigator.clipboard.readText()")


def test_it_opens_on_the_answer_and_agrees_with_the_tables(page, report):
    assert re.fullmatch(
        r"(CE|method-0) leads, 0\.\d points ahead of .*", page.inner_text("#answer h2")
    )
    assert "significantly better than" in page.inner_text("#answer p")
    table = report.tables[0]
    rows = [*csv.reader(io.StringIO(copied(page, "CSV")))]
    assert rows[0][1:] == table.flat_header[1:]
    assert rows[1:] == [[re.sub(r" \(3\)|2, ", "", each) for each in row] for row in table.rows]
    places = "all => all.map(e => [e.parentElement.sectionRowIndex, e.cellIndex])"
    for kind, expected in (("best", table.bold), ("level", table.underlined)):
        assert {*map(tuple, page.locator(f"#accuracy .{kind}").evaluate_all(places))} == expected
    assert len(table.underlined) == 3
    assert names(page)[-1] == "method-3"  # It lacks a cell.
    [ranks] = (each for each in report.tables if each.name == "all-ranks-last")
    page.locator("#ranks").scroll_into_view_if_needed()
    points = page.locator("#ranks [aria-roledescription=point]")
    expect(points).to_have_count(len(ranks.rows))
    said = " ".join(points.evaluate_all("all => all.map(each => each.ariaLabel)"))
    found = [f"{float(each):.1f}" for each in re.findall(r"1 is best: ([\d.]+)", said)]
    assert found == [rank for _, rank in ranks.rows]
    assert "DAT (3 failed)" in said


def test_the_controls_govern_everything_and_a_link_restores_them(page, opened, report):
    page.select_option("#rule", "validation")
    assert names(page)[0] == names(page, "detection")[0] == ODD
    page.select_option("#dataset", "plain")
    page.select_option("#noise", "pair 0.4")
    page.focus("#picked")
    for key in ("Enter", "Tab", "Tab", "Enter", "Tab", "Tab", "Space", "Escape"):
        page.keyboard.press(key)  # The first five, and then the first box.
    chosen = names(page)
    assert (len(chosen), chosen[0]) == (6, ODD)
    link = page.url.partition("#")[2]
    page.goto("about:blank")
    page = opened(report.files[0], f"#{link}")
    page.set_viewport_size({"width": 1280, "height": 9000})
    assert names(page) == names(page, "differences") == names(page, "time") == chosen
    expect(page.locator(".chart svg")).to_have_count(4)
    shown = page.inner_text("#sections")
    assert not any(each in shown for each in ("sym 0.2", "method-2", 'rule "last"'))
    assert page.inner_text("#answer h2").startswith(ODD)


def test_lines_differ_without_colour_and_show_their_values(opened, report):
    page = opened(
        report.files[0], "#dataset=plain&noise=sym+0.2&method=ce&method=dat&method=method-4"
    )
    chart = page.locator("#curves .chart")
    chart.scroll_into_view_if_needed()
    lines = chart.locator("[aria-roledescription='line mark']")
    expect(lines).to_have_count(3)
    assert (
        len({*lines.evaluate_all("all => all.map(e => e.getAttribute('stroke-dasharray'))")}) == 3
    )
    assert "DAT (1 failed)" in chart.text_content()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 40, box["y"] + 50)
    expect(page.locator("#vg-tooltip-element")).to_contain_text(
        re.compile(r"Epoch 2.*CE\s*90.*method-4.*DAT", re.S)
    )
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with page.expect_download() as download:
            chart.get_by_role("button", name=kind).click()
        assert Path(download.value.path()).read_bytes().startswith(start)


def test_copied_tables_keep_names_as_text(page):
    assert r"\</script\>" in copied(page, "Markdown")
    latex = copied(page, "LaTeX")
    assert r"\$\textbackslash{}input\{x\}\$" in latex
    assert r"{\bfseries\boldmath 90." in latex


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 9000})
    page.wait_for_selector("#curves svg")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.usefixtures("no_workers")
def test_the_commands_repeat_the_table_in_a_fresh_folder(cli, opened, monkeypatch):
    Path("it's; noisy.csv").write_text("\n".join(",".join(map(str, r)) for r in np.eye(10)[::-1]))
    shared = "--epochs 1 --subset 200 --set recipe.lr=0.002 --jobs 1"
    cli(f"run {shared} --methods ce,gce --set gce.q=0.5,0.9 --noise clean,sym:0.3 --seeds 2")
    cli(f'run {shared} --methods mae --noise "matrix:it\'s; noisy.csv" --first-seed 7 --seeds 1')
    cli(f"tune {shared} --methods ce --noise clean --trials 2 --seeds 1")
    cli(f"run {shared} --methods ce --noise clean --tuned --seeds 1")
    cli("report --rename gce=Mine")
    page = opened("reports/index.html", "#noise=clean&method=ce&method=gce&method=gce+(q=0.5)")
    page.set_viewport_size({"width": 1280, "height": 9000})
    page.wait_for_selector("#settings svg")
    page.wait_for_selector("#tuning svg")
    table, runs = copied(page, "Markdown"), ResultsFolder("results").ids()
    commands = page.text_content(".commands pre").splitlines()
    Path("fresh").mkdir()
    monkeypatch.chdir("fresh")
    assert {cli(each.removeprefix("dat-bench ")).exit_code for each in commands} == {0}
    assert ResultsFolder("results").ids() == runs
    assert (
        copied(opened("reports/index.html"), "Markdown").split("\n\n")[:2]
        == table.split("\n\n")[:2]
    )


def test_the_ceiling_is_in_every_form_of_a_table_across_data_sets(opened, tmp_path):
    folder = ResultsFolder(tmp_path)
    folder.create()
    for dataset, noise in (("a", "sym:0.2"), ("a", "true-labels"), ("b", "sym:0.2")):
        record = make_record(test_acc=[0, 99 if noise == "true-labels" else 60], noise=noise)
        record.spec.dataset = record.spec.data_fingerprint = dataset
        record.run_id += dataset
        folder.save(record)
    report = dat_bench.write_report(tmp_path, out=tmp_path)
    assert report.tables[0].rows[-1] == ["CE on the true labels", "99.0 (1)", "–"]
    assert ",true-labels," in (tmp_path / "tables.csv").read_text(encoding="utf-8")
    page = opened(tmp_path / "index.html")
    expect(page.locator("tr", has_text="CE on the true labels").first).to_contain_text("99.0 (1)–")
