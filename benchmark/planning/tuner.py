"""An ordinary run's spec as trials, or with the settings that its trials chose."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from ..config.spec import TRIAL_SEEDS, RunSpec, Tuning
from ..results.folder import ResultsFolder
from ..results.studies import Study, studies_of
from ..utils.errors import UsageError
from ..utils.hashing import digest
from .search_space import TUNED_FIELDS, Point, SearchSpace


def _study(spec: RunSpec, space: SearchSpace) -> str:
    """The study's name. It is the same on any machine, and under any name for the data."""
    apart = ("seed", "precision", "execution", "dataset", "recipe_name")
    start = {name: value for name, value in spec.as_dict().items() if name not in apart}
    return digest([start, space.names, space.usual_optimizer])


def _at(spec: RunSpec, space: SearchSpace, point: Point, **tuning: Any) -> RunSpec:
    settings, fields = point
    before = {name: getattr(spec.recipe, name) for name in TUNED_FIELDS}
    recipe = spec.recipe.model_copy(update=fields)
    about = Tuning(recipe=before, searched=space.names, **tuning)
    return replace(spec, settings=settings, recipe=recipe, tuning=about)


class Tuner:
    def __init__(self, folder: ResultsFolder) -> None:
        self._folder = folder
        self._points: dict[tuple[str, int], list[Point]] = {}
        # The trials and seeds of the first method in each column of a table.
        self._budgets: dict[Any, tuple[str, Any]] = {}

    def trials(self, spec: RunSpec, space: SearchSpace, count: int) -> list[RunSpec]:
        if not spec.recipe.val_fraction:
            raise UsageError("Tuning chooses by noisy validation labels: add --val-fraction 0.1.")
        study, spec = _study(spec, space), replace(spec, seed=TRIAL_SEEDS + spec.seed)
        if (study, count) not in self._points:
            self._points[study, count] = space.points(count)
        return [
            _at(spec, space, point, role="trial", study=study, trial=number)
            for number, point in enumerate(self._points[study, count])
        ]

    @cached_property
    def _studies(self) -> dict[str, Study]:
        return studies_of(self._folder)

    def tuned(self, spec: RunSpec, space: SearchSpace) -> RunSpec:
        name, what = _study(spec, space), f"{spec.method} on {spec.dataset} {spec.noise_setting}"
        study = self._studies.get(name)
        if study is None or not study.is_whole:
            raise UsageError(
                f"{self._folder.path} has {'unfinished' if study else 'no'} trials of {what} with "
                "this recipe and code. First run `dat-bench tune` with the same flags."
            )
        if spec.seed in study.seeds:
            raise UsageError(
                f"Seed {spec.seed} served to tune {what}. Choose another --first-seed."
            )
        budget = len(study.trials), tuple(study.seeds)
        column = (spec.data_fingerprint, spec.subset, spec.trusted, spec.noise_setting, spec.recipe)
        first, usual = self._budgets.setdefault(column, (spec.method, budget))
        if budget != usual:
            raise UsageError(
                f"{what} had {budget[0]} trials on {len(budget[1])} seeds, and {first} {usual[0]} "
                f"on {len(usual[1])}. Tune both with the same --trials, --seeds and --first-seed."
            )
        trial = study.choice().trial
        chosen = study.records(trial)[0].spec
        point = chosen.settings, {each: chosen.recipe[each] for each in TUNED_FIELDS}
        tuning = {"study": name, "trial": trial, "trials": budget[0], "seeds": budget[1]}
        return _at(spec, space, point, role="tuned", **tuning)
