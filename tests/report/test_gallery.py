"""Reviewing an audit in a headless Chromium."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import AWKWARD, noisy_table, picture_folder

import dat_bench


@pytest.fixture
def review(browser, tmp_path, monkeypatch):
    """Audits some data, and opens its page with no network."""
    monkeypatch.chdir(tmp_path)
    page, troubles = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))

    def opened(data, **options):
        found = dat_bench.audit(data, "audit", quiet=True, **options)
        page.goto((tmp_path / "audit/gallery.html").as_uri())
        return page, found

    yield opened
    assert (troubles, page.evaluate("window.hacked")) == ([], None)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(download.value.suggested_filename)
    return download.value.suggested_filename


def test_decisions_by_keyboard_survive_a_reload_and_correct_the_data(review):
    data = noisy_table(300).assign(note=AWKWARD)
    data.to_csv("data.csv", index=False)
    page, found = review("data.csv")
    top = found.suspects[found.suspects["flagged"]].head(5)
    rows, [third] = (
        top["id"].tolist(),
        {*data["label"]} - {*top.iloc[3][["label", "suggested_label"]]},
    )
    press(page, "a r d l")
    page.keyboard.type(third[:2])
    press(page, "Enter d u")
    page.reload()
    assert page.locator("#list .decision").all_inner_texts()[:5] == [
        "accepted",
        "kept",
        "dropped",
        f"relabelled {third}",
        "",
    ]
    assert page.input_value("#place") == "5"
    dat_bench.apply("data.csv", saved(page), "clean.csv")
    data.loc[[rows[0], rows[3]], "label"] = top["suggested_label"].iloc[0], third
    expected = data.drop(rows[2]).to_csv(index=False)
    assert Path("clean.csv").read_bytes().decode() == expected

    page.check("#undecided")
    assert pd.read_csv(saved(page))["flagged"].sum() == found.suspects["flagged"].sum() - 2


def test_filters_examples_and_duplicates(review):
    data = noisy_table(200).drop(columns="truth")
    page, found = review(pd.concat([data, data[:1].assign(label=AWKWARD)]))
    flagged = found.suspects.query("flagged and label == '-1'")
    page.select_option("#given", label="-1")
    assert page.inner_text("#count") == f"of {len(flagged)}"
    titles = [f"Trusted examples of {e}" for e in ("-1", flagged["suggested_label"].iloc[0])]
    assert page.locator("#examples h3").all_inner_texts() == titles
    assert page.locator("#examples figure").count() == 8
    page.select_option("#given", "")
    page.select_option("#kind", "duplicate")
    assert "exact duplicate · conflicting labels" in page.inner_text("#current")
    assert AWKWARD in page.inner_text("#examples h3")


def test_verdicts_on_the_random_sample_give_the_rate(review):
    data = noisy_table(300)
    page, _ = review(data)
    page.select_option("#kind", "sample")
    assert "→" not in page.inner_text("#list")
    press(page, "y n y y")
    assert dat_bench.audit(data, checked=saved(page)).noise_rate == 0.25


def test_pictures_are_inside_the_page(review):
    picture_folder(Path("photos"))
    page, _ = review("photos", pred_probs=np.eye(2)[[1] + [0] * 19 + [1] * 20])
    assert (
        page.locator("#current img").evaluate("each => each.decode().then(() => each.naturalWidth)")
        > 0
    )
    assert page.locator("#examples img").count() == 8


def test_the_last_of_fifty_thousand_suspects_is_reached(review):
    count = 100_000
    true = np.arange(count) % 4
    labels = np.where(np.arange(count) < 50_000, (true + 1) % 4, true)
    data = pd.DataFrame({"text": [f"text {AWKWARD} {at}" for at in range(count)], "label": labels})
    page, found = review(data, pred_probs=0.01 + 0.96 * np.eye(4)[true])
    assert page.inner_text("#count") == "of 50,000"
    page.fill("#place", "50000")
    press(page, "Enter a")
    assert page.locator("#list li").count() == 20
    assert page.inner_text("#current .prose") == f"text {AWKWARD} 49999"
    assert pd.read_csv(saved(page))["id"].tolist() == [found.suspects["id"][49_999]]
