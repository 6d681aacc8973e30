"""A saved model's labels and probabilities for new samples."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from rich.console import Console
from rich.progress import Progress

from dat_bench.data.sources import data_folder
from dat_bench.inputs.classes import Classes
from dat_bench.inputs.collection import Columns
from dat_bench.inputs.opening import samples_to_predict
from dat_bench.inputs.options import words
from dat_bench.inputs.origins import best_labels
from dat_bench.models.file import read_model
from dat_bench.models.model import Model
from dat_bench.plugins import load_plugins
from dat_bench.runner.devices import find_machine


def predict(
    model: str | Path,
    data: Any,
    *,
    label_column: str | None = None,
    devices: str = "auto",
    data_dir: str | Path | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> pd.DataFrame:
    """One row a sample: `id`, the predicted `label`, its `confidence`, and each `p_CLASS`.

    If the data has labels, `attrs["accuracy"]` is the percentage of them that the model gives.
    """
    load_plugins(plugins)
    about, tensors = read_model(Path(model).expanduser())
    machine = find_machine(words(devices))
    # As in training, unless this machine would have to emulate bfloat16.
    precision = max(about.precision, machine.best_precision())
    rebuilt = Model(about, tensors, torch.device(machine.devices[0]), precision)
    true_column = None if label_column else about.true_label_column
    features = tuple(each.column for each in about.preprocessing.features or ())
    columns = Columns(label_column or about.label_column, true_column, features=features)
    samples = samples_to_predict(data, data_folder(data_dir), columns)
    stored, pieces = about.preprocessing.apply(samples).array, []
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=quiet or not console.is_terminal) as bar:
        task = bar.add_task("predicting", total=len(stored))
        for piece in rebuilt.probabilities(stored):
            pieces.append(piece)
            bar.advance(task, len(piece))
    probabilities = np.concatenate(pieces)
    guesses = probabilities.argmax(1)
    answers = {
        "id": samples.ids,
        "label": np.array(about.classes, object)[guesses],
        "confidence": probabilities.max(1),
    }
    by_class = pd.DataFrame(probabilities, columns=[f"p_{each}" for each in about.classes])
    frame = pd.concat([pd.DataFrame(answers), by_class], axis=1)
    labels = samples.labels if label_column else best_labels(samples)
    if labels is not None:
        known = Classes(tuple(about.classes)).lookup(labels)
        labelled = (labels.str.strip() != "").to_numpy(bool)
        if (known >= 0).any():
            frame.attrs["accuracy"] = round(100 * float((guesses == known)[labelled].mean()), 4)
            frame.attrs["labelled"] = int(labelled.sum())
            frame.attrs["unknown"] = int((known[labelled] < 0).sum())
    return frame
