"""Shorthands for the tests."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from dat_bench.config.experiment import read_experiment
from dat_bench.conformance.toys import blobs, finish, toy_noise, toy_run, toy_spec
from dat_bench.planning.plan import make_plan
from dat_bench.results.folder import ResultsFolder
from dat_bench.results.record import Record

ROOT = Path(__file__).parents[1]
DOCS, FIXTURES = ROOT / "docs", ROOT / "tests/fixtures"
AWKWARD = r'</script><img src=x onerror="window.hacked=1"> $\input{x}$ 50%_&#~^ é ő ŵ 猫 β'
# The methods in docs/examples/contract_examples.py.
EXAMPLES = ["centroids", "projected", "mean-teacher", "look-ahead"]


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]}")


def trained(*args, **kwargs):
    return finish(toy_run(*args, **kwargs))


def make_record(
    method="ce", test_acc=(50, 60), val_acc=None, fields=None, settings=None, **changes
):
    dataset, changes = blobs(), {"epochs": len(test_acc), "trusted": 0} | changes
    noise = toy_noise(dataset, changes.pop("noise", "sym:0.3"))
    spec = toy_spec(method, settings or {}, dataset, noise, **changes)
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


def prepared(data, **options):
    """The data as a run would get it."""
    plan = make_plan(read_experiment(datasets=[data], methods="ce", val_fraction=0, **options))
    [found] = plan.data.values()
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


TOPICS = {
    "food": "bread soup rice salt oven spoon",
    "sport": "goal team match coach ball race",
    "weather": "rain wind cloud storm snow frost",
}
FILLER = "the a of and very today again some many that was is"


def noisy_texts(count, seed=0, wrong=0.2, topics=TOPICS):
    """Sentences of ten words, of which four name the topic."""
    rng = np.random.default_rng(seed)
    true = rng.choice([*topics], count)
    words = ([*rng.choice(topics[e].split(), 4), *rng.choice(FILLER.split(), 6)] for e in true)
    label = np.where(rng.random(count) < wrong, rng.choice([*topics], count), true)
    texts = [" ".join(rng.permutation(each)) for each in words]
    return pd.DataFrame({"review": texts, "label": label, "truth": true})


def saved_encoder(folder):
    """A BERT with random weights that knows only the words of `noisy_texts`."""
    import tokenizers  # Both are slow to import.
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", *FILLER.split(), *" ".join(TOPICS.values()).split()]
    model = tokenizers.models.WordLevel({each: at for at, each in enumerate(words)}, "[UNK]")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A", special_tokens=[("[CLS]", 2)]
    )
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]")
    wrapped.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 24}
    config = transformers.BertConfig(
        vocab_size=len(words), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    return folder


def crowd(true, skills, each=3, seed=0):
    """Long-form votes. An annotator is right with their skill, and else picks another class."""
    rng = np.random.default_rng(seed)
    classes, numbers = np.unique(true, return_inverse=True)
    rows = np.repeat(np.arange(len(true)), each)
    who = rng.random((len(true), len(skills))).argsort(1)[:, :each].ravel()
    missed = rng.random(len(rows)) > np.array(skills)[who]
    cast = (numbers[rows] + missed * rng.integers(1, len(classes), len(rows))) % len(classes)
    return pd.DataFrame({"id": rows, "annotator": [f"w{e}" for e in who], "label": classes[cast]})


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


CLASSES = np.array(["-1", "=SUM(A1)", "<b>ü</b>"])


def noisy_table(count, seed=0, wrong=0.25):
    """Three classes with awkward names, and their true labels."""
    rng = np.random.default_rng(seed)
    true = rng.choice(3, count, p=[0.6, 0.25, 0.15])
    label = np.where(rng.random(count) < wrong, (true + rng.integers(1, 3, count)) % 3, true)
    frame = pd.DataFrame(4 * np.eye(3)[true] + rng.normal(size=(count, 3)), columns=list("abc"))
    return frame.assign(
        site=rng.choice(["n", "s"], count), label=CLASSES[label], truth=CLASSES[true]
    )


def workers_of(pid):
    """The worker processes below a command: the fork server's children, or loky's."""
    found = []
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children():
            command = str(child.cmdline())
            found += child.children() if "forkserver" in command else [child] * ("Loky" in command)
    return found
