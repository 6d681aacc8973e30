"""The one function that goes from a spec and its data to a record."""

import pytest

import dat_bench
from dat_bench.config.experiment import read_experiment
from dat_bench.planning.plan import make_plan
from dat_bench.results.folder import ResultsFolder
from dat_bench.training.train_run import Monitor, train_run


@pytest.mark.usefixtures("no_workers")
def test_it_gives_the_record_that_a_sweep_stores(tmp_path):
    seen = []

    class Epochs(Monitor):
        def update(self, record):
            seen.append(len(record.curves.get("loss", ())))

    grid = {"methods": "coteaching", "noise": "sym:0.4", "seeds": 1, "epochs": 2, "devices": "cpu"}
    plan = make_plan(read_experiment(**grid))
    [job], [data] = plan.jobs, plan.data.values()
    record = train_run(job.spec, data.dataset, job.noise, monitor=Epochs())
    dat_bench.run(out=tmp_path, quiet=True, **grid)
    [stored] = ResultsFolder(tmp_path)
    apart = {"seconds", "changed_recipe"}  # Only the command knows which flags were typed.
    assert record.model_dump(exclude=apart) == stored.model_dump(exclude=apart)
    assert (record.status, record.privileges, seen) == ("ok", ["noise_rate"], [0, 1, 2])
