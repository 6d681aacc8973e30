"""The choice among a study's trials. It is handed noisy validation scores, and nothing else."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from .record import Record
from .rows import noisy_val

# Beyond this standard error, in points of clean accuracy, a choice is mostly chance.
COARSEST = 3.0


@dataclass(frozen=True)
class Choice:
    trial: int
    # Percent agreement with the noisy validation labels, for the trials that finished every seed.
    scores: dict[int, float]
    # One standard error of a score: in its own points, and roughly in points of clean accuracy.
    error: float
    clean_error: float

    @property
    def too_small(self) -> bool:
        return self.clean_error > COARSEST


def choose(scores: dict[int, list[float | None]], validated: int, classes: int) -> Choice:
    """`scores` has each trial's agreement for each seed, or None where the run failed."""
    means = {
        trial: fmean(each or 0 for each in seeds)
        for trial, seeds in sorted(scores.items())
        if None not in seeds
    }
    if not means:
        return Choice(0, {}, math.inf, math.inf)
    best = max(means, key=means.__getitem__)
    samples, chance = validated * len(scores[best]), 1 / classes
    # Half a sample from either end, or a perfect score would claim to have no error.
    share = (means[best] / 100 * samples + 0.5) / (samples + 1)
    error = 100 * math.sqrt(share * (1 - share) / samples)
    # Noise squeezes clean accuracy, from chance to 100%, into the span from chance to about here.
    squeeze = (share - chance) / (1 - chance)
    beaten = means[best] - means.get(0, -math.inf) > error
    return Choice(best if beaten else 0, means, error, error / squeeze if squeeze > 0 else math.inf)


@dataclass(frozen=True)
class Study:
    """The trials of one method, data set, noise and recipe, by number and seed."""

    runs: dict[tuple[int, int], Record]

    @cached_property
    def trials(self) -> list[int]:
        return sorted({trial for trial, _ in self.runs})

    @cached_property
    def seeds(self) -> list[int]:
        return sorted({seed for _, seed in self.runs})

    @property
    def is_whole(self) -> bool:
        return len(self.runs) == (self.trials[-1] + 1) * len(self.seeds)

    def records(self, trial: int) -> list[Record]:
        return [self.runs[trial, seed] for seed in self.seeds if (trial, seed) in self.runs]

    def choice(self) -> Choice:
        facts = next((each.data for each in self.runs.values() if each.data), {})
        scores = {
            trial: [noisy_val(r) if (r := self.runs.get((trial, s))) else None for s in self.seeds]
            for trial in self.trials
        }
        return choose(scores, facts.get("n_val", 0), facts.get("classes", 0))


def studies_of(records: Iterable[Record]) -> dict[str, Study]:
    studies: dict[str, dict[tuple[int, int], Record]] = {}
    for record in sorted(records, key=lambda each: (each.status == "ok", each.run_id)):
        if (tuning := record.spec.tuning) and record.is_trial:
            studies.setdefault(tuning.study, {})[tuning.trial, record.spec.seed] = record
    return {name: Study(runs) for name, runs in studies.items()}
