"""What a name, a path or an object that the user gives as data refers to."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...config.data_options import Columns, DataOptions
from ...utils.errors import UsageError, match_name, plain_name
from ..builtin import DATASETS, STANDARD, load_dataset
from ..collection import Collection, as_text
from ..dataset import Dataset
from ..real_noise import REAL_NOISE
from .arrays import array_collection
from .reading import read_test, read_training
from .source import ArraySource, Source
from .user_source import UserSource


def open_source(
    data: Any,
    data_dir: Path,
    options: DataOptions,
    load: Callable[[str, Path], Dataset] = load_dataset,
    tested: bool = True,
) -> Source:
    """A text is a name in `DATASETS`, a path from here or the data folder, or in `REAL_NOISE`."""
    given = {
        name: value
        for name in DataOptions.model_fields
        if _is_given(value := getattr(options, name))
    }
    if name := _registered_name(data, data_dir):
        _refuse_options(name, given)
        if name not in DATASETS:
            return _real_noise_source(name, data_dir, tested)
        read, recipe = partial(load, name, data_dir), DATASETS[name].recipe
        return ArraySource(name, recipe, read, known=True, standard=name in STANDARD, tested=tested)
    if isinstance(data, Dataset):
        _refuse_options("a Dataset", given)
        dataset = data.checked(data.name or "data")
        recipe = "table" if dataset.train_inputs.ndim == 2 else "images"
        return ArraySource(
            dataset.name, recipe, lambda: dataset, known=False, standard=False, tested=tested
        )
    source = {name: _typed(value) for name, value in ({"datasets": data} | given).items()}
    data, test, votes = (located(e, data_dir) for e in (data, options.test, options.annotations))
    columns = options.columns()
    return UserSource(data, test, columns, options.corrections, source, tested, votes)


def _real_noise_source(name: str, data_dir: Path, tested: bool) -> Source:
    """A built-in set of real noise is read as the user's own tables would be."""
    tables = REAL_NOISE[name].tables(data_dir)
    train = tables.train.drop(columns="id", errors="ignore")  # It is the row number.
    source = UserSource(train, tables.test, Columns(), None, {}, tested, tables.annotations, name)
    source.usual_noise = "given"
    return source


def samples_to_predict(data: Any, data_dir: Path, columns: Columns) -> Collection:
    if name := _registered_name(data, data_dir):
        if name not in DATASETS:
            return read_training(REAL_NOISE[name].tables(data_dir).test, columns, name)
        dataset = load_dataset(name, data_dir)
        return array_collection(name, dataset.test_inputs, dataset.test_labels)
    return read_test(located(data, data_dir), columns)


def labelled_samples(data: Any, data_dir: Path, columns: Columns) -> Collection:
    """The training samples as they are, which need no inputs. Labels alone will do."""
    if name := _registered_name(data, data_dir):
        return open_source(name, data_dir, DataOptions(), tested=False).train
    data = located(data, data_dir)
    if isinstance(data, Path) and data.suffix.lower() == ".npy":
        try:
            data = np.load(data, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise UsageError(f"{data} is not a readable .npy file: {error}") from None
    if isinstance(data, list) or getattr(data, "ndim", 0) == 1:
        data = pd.DataFrame({"label": as_text(np.asarray(data))})
    return read_training(data, columns)


def _registered_name(data: Any, data_dir: Path) -> str | None:
    if not isinstance(data, str) or "/" in data or Path(data).suffix:
        return None
    if plain_name(data) not in map(plain_name, DATASETS) and _found(data, data_dir):
        return None
    try:
        return match_name("data set", data, [*DATASETS, *REAL_NOISE])
    except UsageError as error:
        raise UsageError(f"{error} There is no such file or folder either.") from None


def _found(data: str | Path, data_dir: Path) -> Path | None:
    places = (Path(data).expanduser(), data_dir / data)
    return next((each for each in places if each.exists()), None)


def located(data: Any, data_dir: Path) -> Any:
    """A path for a text or a path. Anything else stays as it is."""
    if not isinstance(data, str | Path):
        return data
    if (path := _found(data, data_dir)) is None:
        raise UsageError(f"There is no file or folder {data}.")
    return path


def _is_given(option: Any) -> bool:
    return option is not None and not (isinstance(option, list) and not option)


def _typed(value: Any) -> str | None:
    """The value as a flag would take it. None for a Python object, which no flag can name."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    return str(value) if isinstance(value, str | Path) else None


def _refuse_options(name: str, given: dict[str, Any]) -> None:
    for option in given:
        raise UsageError(
            f"--{option.replace('_', '-')} is for your own data, and {name} has its own labels and "
            "test set. For a folder of that name, write ./NAME."
        )
