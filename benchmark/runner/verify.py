"""Stored runs, run again from their specs and compared. Nothing is stored."""

import random
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from dat_bench.data.noise_types import parse_noise
from dat_bench.data.sources import data_folder
from dat_bench.errors import UsageError, as_reason, explained, match_name
from dat_bench.inputs.options import words
from dat_bench.inputs.summary import show_summaries
from dat_bench.methods import METHODS
from dat_bench.naming import noise_name
from dat_bench.plugins import load_plugins
from dat_bench.runner.contests import check_installed
from dat_bench.runner.devices import Machine, find_machine
from dat_bench.runner.fingerprint import backbone_code, code_fingerprint, plugin_code
from dat_bench.runner.job import Job, run_job
from dat_bench.runner.local_pool import LocalPool
from dat_bench.runner.material import Material, reopened
from dat_bench.runner.progress import Display
from dat_bench.store.folder import read_folders
from dat_bench.store.record import Record
from dat_bench.store.rows import run_row
from dat_bench.training.backbones import BACKBONES, backbone_named
from dat_bench.training.recipes import Recipe
from dat_bench.training.spec import RunSpec

_SPEC_CHANGES = {
    "data_fingerprint": "the data",
    "method_code": "the method's code",
    "noise_code": "the noise's code",
    "noise": "the noise's file",
    "backbone_code": "the backbone",
    "protocol": "the engine's protocol",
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
    materials: dict[str, Material] = {}
    # Two stored versions of one method become the same job.
    stored: dict[str, list[Record]] = {}
    jobs, rows = {}, []
    for record in chosen:
        try:
            job = _job_of(record, machine, folder, materials)
        except (UsageError, ValidationError) as error:
            rows.append(_row(record, None, as_reason(error)))
        else:
            jobs[job.spec.run_id] = job
            stored.setdefault(job.spec.run_id, []).append(record)
    show_summaries((each.summary for each in materials.values()), quiet)
    slots = machine.slots({job.spec.recipe.network for job in jobs.values()}, None)
    by_fingerprint = {each.dataset.fingerprint: each for each in materials.values()}
    with LocalPool(machine, slots, by_fingerprint) as pool, Display([*jobs.values()], quiet) as ui:
        for job, outcome in pool.map(run_job, jobs.values(), lambda: ui.tick(pool.under_way())):
            fresh = job.record_of(outcome)
            ui.ended(job, fresh)
            rows += [_row(each, fresh, fresh.reason) for each in stored[job.spec.run_id]]
    return pd.DataFrame(rows).sort_values("run_id", ignore_index=True)


def _job_of(
    record: Record, machine: Machine, data_dir: Path, materials: dict[str, Material]
) -> Job:
    old = record.spec
    recipe = Recipe(**old.recipe)
    if not recipe.is_pretrained:
        match_name("backbone", recipe.backbone, BACKBONES)
    method_class = METHODS[match_name("method", old.method, METHODS)]
    check_installed(method_class)
    with explained(old.method):
        method = method_class(**old.settings)
    view = str((old.dataset, record.source, recipe.extractor, recipe.frozen, recipe.image_size))
    if view not in materials:
        materials[view] = reopened(old.dataset, record.source, recipe, data_dir)
    dataset = materials[view].dataset
    [asked] = parse_noise([record.source.get("noise") or noise_name(old.noise, old.rate, ":")])
    spec = RunSpec(
        dataset=old.dataset,
        data_fingerprint=dataset.fingerprint,
        subset=old.subset,
        trusted=old.trusted,
        noise=replace(asked.on(dataset, data_dir), code=plugin_code("noise type", asked.kind)),
        recipe_name=old.recipe_name,
        recipe=recipe,
        backbone_code=backbone_code(recipe),
        method=old.method,
        method_code=code_fingerprint(method_class),
        settings=method.settings,
        seed=old.seed,
        precision="bf16" if old.precision == "bf16" else "fp32",
        execution="graph" if old.execution == "graph" and not machine.on_cpu else "eager",
        tuning=old.tuning,
    )
    backbone, cost = backbone_named(recipe.network), record.seconds or 1
    return Job(spec, method_class, backbone, record.changed_settings, {}, [], cost)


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
