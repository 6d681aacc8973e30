"""What the trials of tuning show. They are no results, and stay out of every accuracy table."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ..results.frames import runs_frame
from ..results.record import Record
from ..results.rows import as_words, run_row
from ..results.studies import COARSEST, Choice, Study, studies_of
from .cell_statistics import MISSING
from .comparisons import Comparison, comparisons_of
from .table import Table

_CHOICE_COLUMNS = ("settings", "optimizer", "lr", "weight_decay", "comparison")


@dataclass(frozen=True)
class Outcome:
    label: str
    condition: str
    study: Study
    choice: Choice

    @property
    def chosen_settings(self) -> dict[str, Any]:
        """Where the chosen trial departs from the first."""
        first, chosen = (self._values(each) for each in (self.study.trials[0], self.choice.trial))
        return {name: value for name, value in chosen.items() if first.get(name) != value}

    def _values(self, trial: int) -> dict[str, Any]:
        spec = (self.study.records(trial) or list(self.study.runs.values()))[0].spec
        tuned = spec.tuning.recipe if spec.tuning else ()
        return spec.settings | {f"recipe.{name}": spec.recipe[name] for name in tuned}

    @property
    def peeking_gain(self) -> float | None:
        """The points that choosing the trial by its test accuracy would have added."""
        tested = {
            trial: fmean(run_row(each)["acc_last"] for each in self.study.records(trial))
            for trial in self.choice.scores
        }
        return max(tested.values()) - tested[self.choice.trial] if tested else None


@dataclass(frozen=True)
class Sensitivity:
    comparison: Comparison
    outcomes: list[Outcome]

    @property
    def notes(self) -> list[str]:
        notes = [
            "Scores are agreement with noisy validation labels (%), over the last quarter of "
            "epochs and all trial seeds. Another trial replaces the default only if it leads by "
            "more than one standard error."
        ]
        for condition in self.comparison.conditions:
            choices = [
                e.choice for e in self.outcomes if e.condition == condition and e.choice.scores
            ]
            if coarse := [each.clean_error for each in choices if each.too_small]:
                least = min(coarse)
                size = (
                    f"{least:.0f} points of clean accuracy or more"
                    if math.isfinite(least)
                    else "more than the lead over chance"
                )
                notes.append(
                    f"{condition}: the validation split is too small to choose by, for "
                    f"{len(coarse)} of {len(choices)} methods. One standard error is {size}, where "
                    f"{COARSEST:.0f} would do. Raise --val-fraction or --seeds."
                )
        if not all(each.study.is_whole for each in self.outcomes):
            notes.append("Some trials have not run yet.")
        return notes + self.comparison.legend()

    def table(self, peek: bool) -> Table:
        def figure(value: float | None) -> str:
            return MISSING if value is None or math.isinf(value) else f"{value:.1f}"

        rows = []
        for each in self.outcomes:
            choice, trials = each.choice, len(each.study.trials)
            scores, failed = choice.scores, trials - len(choice.scores)
            span = f"{min(scores.values()):.1f}–{max(scores.values()):.1f}" if scores else MISSING
            rows.append(
                [
                    each.condition,
                    self.comparison.name(each.label),
                    f"{trials}{f' ({failed} failed)' if failed else ''}",
                    *map(figure, (scores.get(0), scores.get(choice.trial))),
                    span,
                    figure(choice.error),
                    *[figure(each.peeking_gain)] * peek,
                    as_words(each.chosen_settings) or "the defaults",
                ]
            )
        header = ["noise", "method", "trials", "default", "choice", "range", "error"]
        peeking = (
            "peeking: the points that choosing the trial by its test accuracy would have added. "
            "It plays no part in any choice."
        )
        heading = "Tuning: each method's choice, and its sensitivity to its settings"
        notes = self.notes + [peeking] * peek
        header += [*["peeking"] * peek, "chosen"]
        name = f"{self.comparison.slug}-tuning"
        return Table(self.comparison.title, heading, header, rows, notes, 2, name=name)

    def choice_rows(self) -> Iterator[dict[str, Any]]:
        for each in self.outcomes:
            choice = each.choice
            row = run_row((each.study.records(choice.trial) or [*each.study.runs.values()])[0])
            yield {name: row[name] for name in ("dataset", "noise", "rate", "method", "trial")} | {
                **{name: row[name] for name in _CHOICE_COLUMNS},
                "trials": len(each.study.trials),
                "noisy_val": choice.scores.get(choice.trial),
                "default_noisy_val": choice.scores.get(0),
                "standard_error": round(choice.error, 4),
                "too_small": choice.too_small,
            }


def sensitivities(records: Iterable[Record]) -> list[Sensitivity]:
    # One record stands for each study, and gives it a table, a row and a column.
    studies = {study.runs[min(study.runs)].run_id: study for study in studies_of(records).values()}
    heads = runs_frame(study.runs[min(study.runs)] for study in studies.values())
    found = []
    for comparison in comparisons_of(heads):
        rows = comparison.runs.sort_values(["condition", "label"])[["label", "condition", "run_id"]]
        outcomes = [
            Outcome(label, condition, studies[run_id], studies[run_id].choice())
            for label, condition, run_id in rows.itertuples(index=False)
        ]
        found.append(Sensitivity(comparison, outcomes))
    return found
