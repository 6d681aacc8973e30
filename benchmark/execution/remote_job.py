"""In a worker process on a cluster: unpack a job, and check its code and data before it runs."""

import importlib
import pickle
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import joblib

from ..planning.code_hashes import backbone_code, package_fingerprint
from ..planning.job import Job
from ..planning.prepared_data import prepare_again
from ..utils.errors import UsageError, as_reason
from ..utils.locks import file_lock
from .crashes import Mismatch
from .worker import Worker, has_planned_code

_loaded_code = cache(package_fingerprint)


def run_remote_job(
    worker: Worker,
    packed: bytes,
    plugins: list[str],
    code: str,
    data_dir: Path | None,
    changes: dict[str, Any],
) -> Any:
    """`code` is the hash of the command's dat-bench, and `changes` are fields of the job."""
    if (folder := str(worker.scratch / "code")) not in sys.path:
        sys.path.insert(0, folder)
    try:
        if code != _loaded_code():
            raise UsageError("its dat-bench changed after it started")
        for module in plugins:
            importlib.import_module(module)
        work, job = pickle.loads(packed)
        _check_code(job)
        data_file = _checked_data(job, worker.scratch, data_dir)
    except Exception as error:  # A package may be missing too, or a plugin may fail here.
        raise Mismatch(as_reason(error)) from None
    return worker.call(work, replace(job, **changes), data_file)


def _check_code(job: Job) -> None:
    spec = job.spec
    if not has_planned_code(job):
        raise UsageError(f"it has other code for {spec.method}")
    for package in job.method.requires:
        importlib.import_module(package)
    if job.backbone.heavy and backbone_code(spec.recipe) != spec.backbone_code:
        raise UsageError(f"it has other code or weights for {spec.recipe.backbone}")


def _checked_data(job: Job, scratch: Path, data_dir: Path | None) -> Path:
    spec = job.spec
    file = scratch / f"{spec.data_fingerprint}.joblib"
    with file_lock(file.with_suffix(".lock")):
        if not file.exists():
            prepared = prepare_again(spec.dataset, job.source, spec.recipe, data_dir)
            if prepared.dataset.fingerprint != spec.data_fingerprint:
                raise UsageError(f"its copy of {spec.dataset} differs")
            joblib.dump(prepared, f"{file}.draft")
            Path(f"{file}.draft").replace(file)
    return file
