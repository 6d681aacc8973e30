"""The commands that repeat a comparison, worked out from its stored specs."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ..config.spec import TRIAL_SEEDS
from ..results.migration import changed_recipe, changed_settings
from ..results.record import Record
from ..results.rows import as_words

Flags = tuple[str, ...]
_PATHS = ("datasets", "test", "annotations", "corrections")


def _from_anywhere(path: str | None) -> Any:
    """A file that is found from here gets its whole path, so that the command runs anywhere."""
    return str(Path(path).absolute()) if path and Path(path).exists() else path


def _settings(owner: str, values: dict[str, Any]) -> list[str]:
    return [word for k, v in values.items() for word in ("--set", f"{owner}.{as_words({k: v})}")]


def _shared_flags(record: Record) -> Flags:
    spec = record.spec
    on_gpu = str(record.environment.get("device")).startswith("cuda")
    typed = {k: v for k, v in record.source.items() if k not in ("noise", "plugins")}
    source = {"datasets": spec.dataset} | {
        k: _from_anywhere(v) if k in _PATHS else v for k, v in typed.items()
    }
    options = {name: value or "YOUR_FILE" for name, value in source.items()} | {
        "recipe": spec.recipe_name,
        "subset": spec.subset,
        "trusted": spec.trusted,
        "precision": spec.precision,
        "execution": (spec.execution != "eager" or on_gpu) and spec.execution,
    }
    flags = [w for k, v in options.items() if v for w in (f"--{k.replace('_', '-')}", str(v))]
    flags += [
        w for each in record.source.get("plugins", ()) for w in ("--plugin", _from_anywhere(each))
    ]
    return (*flags, *_settings("recipe", changed_recipe(record)))


def _seed_flags(seeds: Iterable[int]) -> Iterator[Flags]:
    for _, pairs in groupby(enumerate(sorted(seeds)), lambda pair: pair[1] - pair[0]):
        run = [seed for _, seed in pairs]
        yield ("--seeds", str(len(run)), *("--first-seed", str(run[0])) * bool(run[0]))


def repeating_commands(records: Iterable[Record]) -> list[str]:
    """The fewest commands that cover exactly these runs."""
    seeds: dict[tuple[Any, ...], set[int]] = defaultdict(set)
    for each in records:
        spec, tuning = each.spec, each.spec.tuning
        kind, colon, value = each.typed_noise.partition(":")
        noise = kind + colon + (_from_anywhere(value) if kind == "matrix" else value)
        flags = (*_shared_flags(each), *_settings(spec.method, changed_settings(each)))
        if tuning:
            trials = ("tune", *flags, "--trials", str(tuning.trials))
            seeds[trials, spec.method, noise] |= {seed - TRIAL_SEEDS for seed in tuning.seeds}
        seeds[("run", *flags, *["--tuned"] * bool(tuning)), spec.method, noise].add(spec.seed)
    noises: dict[tuple[Flags, str], list[str]] = defaultdict(list)
    for (flags, method, noise), used in seeds.items():
        for some in _seed_flags(used):
            noises[(*flags, *some), method].append(noise)
    methods: dict[Flags, list[str]] = defaultdict(list)
    for (flags, method), names in noises.items():
        methods[(*flags, *(w for name in sorted(names) for w in ("--noise", name)))].append(method)
    in_order = sorted(methods, key=lambda flags: flags[0] != "tune")
    return [
        shlex.join(["dat-bench", *f, "--methods", ",".join(sorted(methods[f]))]) for f in in_order
    ]
