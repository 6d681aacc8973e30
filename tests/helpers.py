"""Shorthands for the tests."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

from dat_bench.conformance.toys import blobs, finish, toy_run, toy_spec
from dat_bench.runner.experiment import read_experiment
from dat_bench.runner.plan import make_plan
from dat_bench.store.folder import ResultsFolder
from dat_bench.store.record import Record

DOCS = Path(__file__).parents[1] / "docs"
# The methods in docs/examples/contract_examples.py.
EXAMPLES = ["centroids", "projected", "mean-teacher", "look-ahead"]


def trained(*args, **kwargs):
    return finish(toy_run(*args, **kwargs))


def make_record(
    method="ce", test_acc=(50, 60), val_acc=None, fields=None, settings=None, **changes
):
    spec = toy_spec(
        method, settings or {}, blobs(), **{"epochs": len(test_acc), "trusted": 0} | changes
    )
    stored = {
        "run_id": spec.run_id,
        "status": "ok",
        "spec": spec.as_dict(),
        "changed_settings": spec.settings,
        "changed_recipe": {},
        "privileges": [],
        "environment": {"device": "cpu", "torch": "2"},
        "seconds": 1.0,
        "curves": {
            "loss": [1.0] * len(test_acc),
            "test_acc": test_acc,
            "val_acc": val_acc or test_acc,
            "memorised": [10.0] * len(test_acc),
        },
    }
    return Record(**stored | (fields or {}))


def material(data, **options):
    """The data as a run would get it."""
    plan = make_plan(read_experiment(datasets=[data], methods="ce", val_fraction=0, **options))
    [found] = plan.materials.values()
    return found


def picture_folder(folder, count=20, seed=0):
    """Two classes, of reddish and of bluish noise."""
    rng = np.random.default_rng(seed)
    for name, tint in (("dog", (120, 0, 0)), ("猫", (0, 0, 120))):
        (folder / name).mkdir(parents=True)
        for at in range(count):
            pixels = (rng.integers(130, size=(12, 12, 3)) + tint).astype(np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{at}.png", compress_level=0)
    return folder


def saved_backbone(folder, architecture, side):
    """A timm model with random weights, so that nothing is downloaded."""
    import timm  # Slow to import.

    torch.manual_seed(0)
    model = timm.create_model(architecture)
    config = model.pretrained_cfg | {"input_size": (3, side, side), "crop_pct": 0.875}
    config |= {"mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4), "url": "", "hf_hub_id": ""}
    about = {"architecture": architecture, "pretrained_cfg": config}
    (folder / "config.json").write_text(json.dumps(about))
    save_file(model.state_dict(), folder / "model.safetensors")
    return f"timm:local-dir:{folder}"


def started(command, folder):
    """A command in a process group of its own, with its temporary files in `folder`."""
    return subprocess.Popen(
        [sys.executable, "-m", "dat_bench", *shlex.split(command)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(folder)},
        preexec_fn=None
        if os.name == "nt"
        else lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def outcomes(folder):
    """Every score of every run; nothing for a failed one."""
    return {
        each.run_id: str((each.curves, each.detection)) if each.status == "ok" else None
        for each in ResultsFolder(folder)
    }


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def group_is_gone(group):
    states = (
        path.read_text().rpartition(")")[2].split() for path in Path("/proc").glob("[0-9]*/stat")
    )
    try:
        return not any(int(state[2]) == group and state[0] != "Z" for state in states)
    except OSError:  # A process ended while it was read.
        return False
