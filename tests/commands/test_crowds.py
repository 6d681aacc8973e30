"""Several annotators' votes in every command."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import crowd, noisy_table, picture_folder

import dat_bench
from dat_bench.config.experiment import read_experiment
from dat_bench.data.labelling import draw_labelling
from dat_bench.planning.plan import make_plan
from dat_bench.training.train_run import set_up

pytestmark = pytest.mark.usefixtures("no_workers")
TABLE = noisy_table(300).drop(columns="label")
VOTES = crowd(TABLE["truth"], [0.9, 0.7, 0.5, 0.4, 0.35])


def test_from_votes_to_a_model(cli):
    TABLE.to_csv("items.csv", index=False)
    VOTES.to_csv("votes.csv", index=False)
    said = cli("audit items.csv --annotations votes.csv")
    assert "Votes: 900 from 5 annotators in votes.csv, on 300 samples" in said.stderr
    agreed = pd.read_csv("audit/consensus.csv")
    assert [*agreed.columns] == ["id", "label", "confidence", "votes", "vote_gain"]
    assert (agreed["label"].str.lstrip("'") == TABLE["truth"]).mean() > 0.95
    assert pd.read_csv("audit/annotators.csv")["annotator"][:3].tolist() == ["w0", "w1", "w2"]
    assert cli("train items.csv --annotations votes.csv --method ce --out m").exit_code == 0
    assert dat_bench.predict("m", "items.csv").attrs["accuracy"] > 95


@pytest.mark.parametrize("data", ["", "votes.csv"])
def test_votes_alone(cli, data):
    VOTES.assign(id="t" + VOTES["id"].astype(str)).to_csv("votes.csv", index=False)
    assert cli(f"audit {data} --annotations votes.csv").exit_code == 0
    assert {each.name for each in Path("audit").glob("*.csv")} == {
        "consensus.csv",
        "annotators.csv",
    }
    assert pd.read_csv("audit/consensus.csv")["id"].tolist() == [f"t{e}" for e in range(300)]


def test_images_are_judged_by_networks(tmp_path):
    true = np.repeat(["dog", "猫"], 20)
    votes = crowd(true, [0.8, 0.7, 0.7])
    found = dat_bench.audit(picture_folder(tmp_path), annotations=votes, epochs=10, quiet=True)
    assert (found.consensus["label"] == true).mean() > 0.95


def test_run_compares_the_ways_to_use_votes(tmp_path):
    grid = {"methods": "ce,soft-labels", "seeds": 1, "epochs": 2, "out": tmp_path}
    runs = dat_bench.run(datasets=TABLE, annotations=VOTES, quiet=True, **grid)
    rates = runs[runs["method"] == "ce"].set_index("noise")["actual_rate"]
    assert (len(rates), rates.idxmin(), rates.idxmax()) == (4, "votes:consensus", "votes:random")
    dat_bench.write_report(tmp_path, out=tmp_path / "report")
    tables = (tmp_path / "report/tables.md").read_text(encoding="utf-8")
    assert "Soft labels°" in tables
    assert "° reads every annotator" in tables


def test_no_held_out_vote_reaches_training():
    options = {"methods": "crowd-em", "noise": "votes:consensus", "seeds": 1}
    plan = make_plan(read_experiment(datasets=TABLE, annotations=VOTES, **options))
    [job], [dataset] = plan.jobs, [each.dataset for each in plan.data.values()]
    labelling = draw_labelling(job.spec, dataset, job.noise)
    votes, train = dataset.votes, labelling.split.train
    held = ~np.isin(votes.samples, train)
    other = replace(dataset, votes=replace(votes, labels=np.where(held, 0, votes.labels)))
    assert (draw_labelling(job.spec, other, job.noise).given == labelling.given)[train].all()
    seen = set_up(job.spec, dataset, labelling, torch.device("cpu")).task.votes
    assert seen.labels.tolist() == votes.labels[~held].tolist()
    assert len(votes) == 3 * 240


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"methods": "crowd-layer"}, "give --annotations"),
        ({"noise": "votes:majority"}, "Give --annotations"),
        ({"methods": "crowd-em", "annotations": VOTES, "noise": "sym:0.2"}, "would not change"),
    ],
)
def test_refusals(options, fault):
    with pytest.raises(dat_bench.UsageError, match=fault):
        dat_bench.run(datasets=noisy_table(300), **options)
