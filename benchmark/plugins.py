"""Methods, data sets, noise models and backbones from outside the package.

What needs torch is imported late, so that a command which trains nothing can load plugins quickly.
"""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .data.builtin import DATASETS, DatasetEntry
from .data.dataset import Dataset
from .data.noise import Draw
from .data.noise_types import NOISE_TYPES, drawn_by
from .utils.errors import UsageError

if TYPE_CHECKING:
    from torch import nn

    from .networks.backbones import Shape

_ENTRY_POINT_GROUP = "dat_bench.plugins"
# The function behind each name that a plugin added, by kind and name.
ADDED: dict[tuple[str, str], Callable[..., Any]] = {}


def _adder[F: Callable[..., Any]](
    kind: str, name: str, table: dict[str, Any], entry: Callable[[Any, str], Any]
) -> Callable[[F], F]:
    from .methods.registry import check_name

    check_name(kind, name)

    def add(function: F) -> F:
        # The same module may register again, as it does when reloaded.
        if (
            name in table
            and getattr(ADDED.get((kind, name)), "__module__", None) != function.__module__
        ):
            raise ValueError(f"the {kind} name {name!r} is taken")
        table[name] = entry(function, (inspect.getdoc(function) or "from a plugin").split("\n")[0])
        ADDED[kind, name] = function
        return function

    return add


def register_dataset(
    name: str, recipe: str = "mnist"
) -> Callable[[Callable[[Path], Dataset]], Callable[[Path], Dataset]]:
    """Decorates `read(data_dir) -> Dataset`. `recipe` is its default."""
    return _adder(
        "data set", name, DATASETS, lambda read, summary: DatasetEntry(read, recipe, summary)
    )


def register_noise(name: str) -> Callable[[Draw], Draw]:
    """Decorates `draw(dataset, rate, rng)`, which returns a label for each training sample."""
    return _adder("noise type", name, NOISE_TYPES, drawn_by)


def register_backbone(
    name: str, features: int, heavy: bool = False
) -> Callable[[Callable[[Shape], nn.Module]], Callable[[Shape], nn.Module]]:
    """Decorates `build(input_shape)`, which returns a module that gives `features` values."""
    from .networks.backbones import BACKBONES, Backbone

    return _adder(
        "backbone",
        name,
        BACKBONES,
        lambda build, summary: Backbone(build, features, summary, heavy=heavy),
    )


def load_plugins(files: Iterable[str | Path] = ()) -> None:
    """Import the installed plugins, then `files`. Importing is what registers."""
    for entry in entry_points(group=_ENTRY_POINT_GROUP):
        _import(entry.module, entry.value)
    for file in files:
        path = Path(file).expanduser().resolve()
        if path.suffix != ".py" or not path.is_file() or "." in path.stem:
            raise UsageError(f"Plugin {file} must be an existing file named like my_method.py.")
        # Workers inherit sys.path, and import the file by name. Last, so that it shadows nothing.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        importlib.invalidate_caches()
        found = find_spec(path.stem)
        if found is None or Path(found.origin or "").resolve() != path:
            raise UsageError(f"Rename the plugin {file}: another module is called {path.stem!r}.")
        _import(path.stem, str(file))


def _import(module: str, shown: str) -> None:
    try:
        importlib.import_module(module)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if Path(each.filename).stem == module.rpartition(".")[2]]
        where = f", line {own[-1].lineno}" if own else ""
        raise UsageError(f"Plugin {shown}{where}: {type(error).__name__}: {error}") from error
