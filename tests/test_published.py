from dataclasses import replace

import pytest
import torch
from helpers import make_record

from dat_bench.conformance.toys import blobs
from dat_bench.data import crowd
from dat_bench.data.noise import class_conditional, to_others
from dat_bench.published.protocols import PROTOCOLS
from dat_bench.published.reproduce import experiment_for, published_table
from dat_bench.runner.plan import make_plan
from dat_bench.store.frames import runs_frame
from dat_bench.training.run import set_up


@pytest.mark.parametrize("name", PROTOCOLS)
def test_each_protocol_plans_every_cell_and_each_recipe_trains(name, monkeypatch, tmp_path):
    def crowd_stand_in(label_set, *_):
        return class_conditional(f"human:{label_set}", 0.2, to_others(4))

    monkeypatch.setattr(crowd, "crowd_noise", crowd_stand_in)
    protocol, dataset = PROTOCOLS[name], blobs(count=12, shape=(28, 28, 1))
    dataset = replace(
        dataset, test_inputs=dataset.test_inputs[:2], test_labels=dataset.test_labels[:2]
    )
    plan = make_plan(experiment_for(name, out=tmp_path, devices="cpu"), lambda *_: dataset)
    assert len(plan.jobs) == protocol.seeds * sum(map(len, protocol.published.values()))
    assert not any(job.changed_recipe or job.changed_settings for job in plan.jobs)
    for job in {job.method: job for job in plan.jobs}.values():
        run = set_up(job.spec, job.method, dataset, torch.device("cpu")).start()
        assert next(run.epochs())["loss"] is not None


def record(**fields):
    made = make_record(test_acc=[0, 80.06], noise="sym:0.2", fields=fields)
    made.spec.dataset = "mnist"
    return made


def test_ours_theirs_the_difference_and_the_source():
    table = published_table("jocor-mnist", runs_frame([record()]))
    assert table.rows == [["ce", "sym:0.2", "80.06 (1)", "79.56", "+0.50"]]
    assert "Wei et al." in " ".join(table.notes)


def test_a_changed_protocol_is_not_set_beside_the_paper():
    table = published_table("jocor-mnist", runs_frame([record(changed_recipe={"epochs": 2})]))
    assert table.rows[0][3:] == ["–", "–"]
    assert "depart" in table.notes[-1]


def test_the_command_runs_other_noise_under_the_papers_recipe(cli):
    flags = "--datasets digits --methods jocor --noise asym:0.4 --epochs 2 --seeds 1"
    result = cli(f"reproduce jocor-mnist {flags}")
    assert result.exit_code == 0
    assert "jocor†" in result.output.split("difference")[1]
    assert "Did you mean 'jocor-mnist'" in cli("reproduce jocor").output
