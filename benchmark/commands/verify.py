"""Stored runs, run again from their specs and compared. Nothing is stored."""

import random
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pydantic import ValidationError

from ..config.data_options import words
from ..config.recipe import Recipe
from ..config.spec import Precision
from ..data.builtin import data_folder
from ..data.noise_types import parse_noise
from ..data.sources.summary import show_summaries
from ..execution.crashes import record_of
from ..execution.display import Display
from ..execution.local_pool import LocalPool
from ..execution.worker import run_job
from ..execution.worker_process import WorkerGroup
from ..methods import METHODS
from ..networks.backbones import BACKBONES
from ..planning.devices import Machine, find_machine
from ..planning.grid import check_installed
from ..planning.job import Job, JobMaker, noise_model
from ..planning.prepared_data import PreparedData, prepare_again
from ..plugins import load_plugins
from ..results.folder import read_folders
from ..results.record import Record
from ..results.rows import run_row
from ..training.train_run import hardware_name
from ..utils.errors import UsageError, as_reason, as_usage_error, match_name

_SPEC_CHANGES = {
    "data_fingerprint": "the data",
    "method_code": "the method's code",
    "noise_code": "the noise's code",
    "noise": "the noise's file",
    "backbone_code": "the backbone",
    "protocol": "the engine's protocol",
    "precision": "the precision",
    "execution": "the execution mode",
}


def verify(
    *results: str | Path,
    sample: int = 3,
    seed: int = 0,
    devices: str = "auto",
    data_dir: str | Path | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> pd.DataFrame:
    """One row for each sampled run. `verdict` is `identical`, `differs` or `not run`.

    `largest_gap` is in points of test accuracy, over all epochs. `changed` names what is no
    longer as the record has it, or why the run could not be repeated.
    """
    load_plugins(plugins)
    finished = [each for each in read_folders(results or ["results"]) if each.status == "ok"]
    if not finished or sample < 1:
        raise UsageError("There is nothing to verify: it takes a finished run and --sample from 1.")
    chosen = random.Random(seed).sample(finished, min(sample, len(finished)))
    machine, folder = find_machine(words(devices)), data_folder(data_dir)
    prepared: dict[str, PreparedData] = {}
    # Two stored versions of one method become the same job.
    stored: dict[str, list[Record]] = {}
    jobs, rows = {}, []
    for record in chosen:
        try:
            job = _job_of(record, machine, folder, prepared)
        except (UsageError, ValidationError) as error:
            rows.append(_row(record, None, as_reason(error)))
        else:
            jobs[job.spec.run_id] = job
            stored.setdefault(job.spec.run_id, []).append(record)
    show_summaries((each.summary for each in prepared.values()), quiet)
    data = {each.dataset.fingerprint: each for each in prepared.values()}
    on = machine.worker_devices({job.backbone.heavy for job in jobs.values()}, None)
    pool = LocalPool(WorkerGroup(on, machine.cores), data)
    with pool, Display([*jobs.values()], quiet) as display:
        for job, outcome in pool.map(run_job, jobs.values(), display):
            fresh = record_of(outcome, job, data[job.spec.data_fingerprint].dataset)
            display.ended(job, fresh)
            rows += [_row(each, fresh, fresh.reason) for each in stored[job.spec.run_id]]
    return pd.DataFrame(rows).sort_values("run_id", ignore_index=True)


def _job_of(
    record: Record, machine: Machine, data_dir: Path, prepared: dict[str, PreparedData]
) -> Job:
    """The record's run, with today's code and data."""
    old = record.spec
    recipe = Recipe(**old.recipe)
    if not (recipe.is_pretrained or recipe.uses_ngrams):
        match_name("backbone", recipe.backbone, BACKBONES)
    method_class = METHODS[match_name("method", old.method, METHODS)]
    check_installed(method_class)
    with as_usage_error(old.method):
        method = method_class(**old.settings)
    key = str((old.dataset, record.source, recipe.preparation))
    if key not in prepared:
        prepared[key] = prepare_again(old.dataset, record.source, recipe, data_dir)
    dataset = prepared[key].dataset
    maker = JobMaker(
        dataset,
        old.recipe_name,
        recipe,
        old.subset,
        old.trusted,
        _precision(record, machine),
        "graph" if old.execution == "graph" and not machine.on_cpu else "eager",
        machine,
    )
    [asked] = parse_noise([record.typed_noise])
    job = maker.job(method, noise_model(asked, dataset, data_dir), old.seed, old.tuning)
    return replace(job, changed_settings=record.changed_settings)


def _precision(record: Record, machine: Machine) -> Precision:
    """Emulated bfloat16 is very slow, and can repeat only a run from the same kind of hardware."""
    trained_in, hardware = record.spec.precision, hardware_name(torch.device(machine.devices[0]))
    if trained_in == "bf16" and record.environment.get("hardware") == hardware:
        return "bf16"
    return machine.nearest_precision(trained_in)


def _row(old: Record, new: Record | None, fault: str) -> dict[str, Any]:
    row = {"run_id": old.run_id, "verdict": "not run", "stored": run_row(old)["acc_last"]}
    if new is None or new.status != "ok":
        return row | {"fresh": None, "largest_gap": None, "changed": fault}
    changes = [
        what
        for name, what in _SPEC_CHANGES.items()
        if getattr(old.spec, name) != getattr(new.spec, name)
    ]
    changes += [
        f"{name} {before} → {new.environment.get(name)}"
        for name, before in old.environment.items()
        if name != "resumed" and before != new.environment.get(name)
    ]
    same = all(new.curves.get(name) == curve for name, curve in old.curves.items()) and (
        old.detection.items() <= new.detection.items()
    )
    pairs = zip(old.curves["test_acc"], new.curves["test_acc"], strict=False)
    return row | {
        "verdict": "identical" if same else "differs",
        "fresh": run_row(new)["acc_last"],
        "largest_gap": round(max(abs((a or 0) - (b or 0)) for a, b in pairs), 4),
        "changed": "; ".join(changes),
    }
