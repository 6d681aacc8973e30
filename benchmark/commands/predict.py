"""A saved model's labels and probabilities for new samples."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress

from ..config.data_options import Columns, words
from ..data.builtin import data_folder
from ..data.collection import Collection, short_list
from ..data.sources.classes import Classes
from ..data.sources.opening import samples_to_predict
from ..data.sources.summary import Summary, column_facts
from ..data.tables.cells import tidy
from ..data.tables.encoding import level_codes
from ..models.file import Description, read_model
from ..models.model import Model
from ..planning.devices import find_machine
from ..plugins import load_plugins
from ..utils.errors import UsageError, plain_name
from ..utils.naming import counted
from ..utils.outputs import Output

_HEADER = b"id,label,confidence,'?p_"


class LoadedModel:
    """Its methods take what `predict` does: a path, a data frame, an array or a list of texts."""

    def __init__(self, path: str | Path, devices: str = "auto") -> None:
        self.about, tensors = read_model(Path(path).expanduser())
        self.classes_ = np.array(self.about.classes, object)
        machine = find_machine(words(devices))
        precision = machine.nearest_precision(self.about.precision)
        self._model = Model(self.about, tensors, torch.device(machine.devices[0]), precision)

    def predict_proba(self, data: Any) -> NDArray[np.float32]:
        """A row for each sample, and a column for each of `classes_`."""
        return self._probabilities(self._samples(data), quiet=True)

    def predict(self, data: Any) -> NDArray[Any]:
        """The name of each sample's likeliest class."""
        return self.classes_[self.predict_proba(data).argmax(1)]

    def _samples(
        self,
        data: Any,
        label: str | None = None,
        encoding: str = "utf-8",
        data_dir: str | Path | None = None,
    ) -> Collection:
        about = self.about
        columns = Columns(
            label or about.label_column,
            None if label else about.true_label_column,
            encoding=encoding,
            labelled=False,
            features=about.preprocessing.columns,
            text=about.preprocessing.texts,
        )
        return samples_to_predict(data, data_folder(data_dir), columns)

    def _probabilities(self, samples: Collection, quiet: bool) -> NDArray[np.float32]:
        values = self.about.preprocessing.values(samples)
        _summary(self.about, samples, values).show(quiet)
        stored, pieces = self.about.preprocessing.stored(values, samples), []
        console = Console(stderr=True)
        with Progress(
            console=console, transient=True, disable=quiet or not console.is_terminal
        ) as bar:
            task = bar.add_task("predicting", total=len(samples))
            for piece in self._model.probabilities(stored):
                pieces.append(piece)
                bar.advance(task, len(piece))
        return np.concatenate(pieces)


def load_model(
    model: str | Path, *, devices: str = "auto", plugins: Iterable[str | Path] = ()
) -> LoadedModel:
    """A saved model with `predict`, `predict_proba` and `classes_`, as scikit-learn's have."""
    load_plugins(plugins)
    return LoadedModel(model, devices)


def predict(
    model: str | Path,
    data: Any,
    *,
    out: str | Path | None = None,
    label_column: str | None = None,
    encoding: str = "utf-8",
    devices: str = "auto",
    data_dir: str | Path | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> pd.DataFrame:
    """One row a sample: `id`, the predicted `label`, its `confidence`, and each `p_CLASS`.

    With `out`, they are written to that CSV file too.
    If the data has labels, `attrs["accuracy"]` is the percentage of them that the model gives.
    """
    loaded = load_model(model, devices=devices, plugins=plugins)
    about, samples = loaded.about, loaded._samples(data, label_column, encoding, data_dir)
    if label_column and samples.labels is None:
        raise UsageError(f"{samples.name} has no column {label_column!r}.")
    output = out and Output(Path(out).expanduser(), _HEADER).check([model, samples.file])
    probabilities = loaded._probabilities(samples, quiet)
    guesses = probabilities.argmax(1)
    answers = {
        "id": samples.ids,
        "label": np.array(about.classes, object)[guesses],
        "confidence": probabilities.max(1),
    }
    by_class = pd.DataFrame(probabilities, columns=[f"p_{each}" for each in about.classes])
    frame = pd.concat([pd.DataFrame(answers), by_class], axis=1)
    labels = samples.labels if label_column else samples.best_labels
    if labels is not None:
        known = Classes(tuple(about.classes)).lookup(labels)
        labelled = (known >= 0) | (tidy(labels) != "").to_numpy(bool)
        if (known >= 0).any():
            frame.attrs["accuracy"] = round(100 * float((guesses == known)[labelled].mean()), 4)
            frame.attrs["labelled"] = int(labelled.sum())
            frame.attrs["unknown"] = int((known[labelled] < 0).sum())
    if output:
        output.write_table(frame.columns, rows_of(frame))
    return frame


def rows_of(predictions: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The rows as the CSV file has them."""
    rounded = predictions.astype(dict.fromkeys(predictions.columns[2:], float)).round(6)
    return rounded.itertuples(index=False, name=None)


def _summary(about: Description, samples: Collection, values: Any) -> Summary:
    features, left_out = about.preprocessing.features or [], [*samples.left_out]
    if about.preprocessing.columns:
        used = {*map(plain_name, about.preprocessing.columns)}
        if unused := [each for each in samples.table.columns if plain_name(each) not in used]:
            left_out.append(f"{short_list(unused)} (no features of the model)")
    for each in (each for each in features if each.levels is not None):
        column = values[each.column]
        if (new := (level_codes(each.levels or (), column) < 0) & (column != "")).any():
            count, example = counted(new.sum(), "value"), column[new].iloc[0]
            left_out.append(f"{count} of {each.column} (new, such as {example!r})")
    count, classes = counted(len(samples), "sample"), short_list(about.classes, 12)
    heading = f"{samples.name}: {count}, for the classes {classes}."
    return Summary(heading, [*column_facts(samples), about.preprocessing.describe()], left_out)
