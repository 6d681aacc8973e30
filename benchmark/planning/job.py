"""A run's spec, with the code that it names and all else that a worker needs for it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ..config.recipe import Recipe
from ..config.spec import Execution, Precision, RunSpec, Tuning
from ..data.dataset import Dataset
from ..data.noise import Noise
from ..data.noise_types import NoiseRequest
from ..data.splits import split_sizes
from ..methods import Method
from ..networks.backbones import Backbone, backbone_named, forward_flops
from ..results.record import Record
from ..results.rows import as_words
from ..utils.errors import UsageError
from .code_hashes import backbone_code, code_fingerprint, plugin_code
from .devices import Machine

# A step's fixed cost in Python, as floating-point operations a sample.
_OVERHEAD_FLOPS = 5e5
_MOST_CONFUSIONS = 200_000_000


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    method: type[Method]
    backbone: Backbone
    noise: Noise
    # In floating-point operations. It orders jobs, and weighs the time left.
    cost: float
    threads: int
    # How the user asked for it. These go into its record.
    changed_settings: dict[str, Any] = field(default_factory=dict)
    changed_recipe: dict[str, Any] = field(default_factory=dict)
    source: dict[str, Any] = field(default_factory=dict)
    # None of these changes the training, so they are no part of the spec.
    diagnostics: frozenset[str] = frozenset()
    checkpoint: Path | None = None
    checkpoint_seconds: float = 300
    debug: bool = False
    tensorboard: Path | None = None

    @property
    def description(self) -> str:
        spec, tuning = self.spec, ""
        if spec.tuning:
            tuning = f"trial {spec.tuning.trial}" if spec.is_trial else "tuned"
        changes = as_words(self.changed_settings)
        words = filter(None, (spec.dataset, spec.noise_setting, spec.method, changes, tuning))
        return f"{' '.join(words)} seed {spec.seed}"

    def is_answered_by(self, record: Record | None) -> bool:
        return bool(record and record.status == "ok" and self.diagnostics <= {*record.diagnostics})


@dataclass(frozen=True)
class JobMaker:
    """Makes the jobs on one data set with one recipe, both for a new plan and for `verify`."""

    dataset: Dataset
    recipe_name: str
    recipe: Recipe
    subset: int | None
    trusted: int
    precision: Precision
    execution: Literal["auto", "eager", "graph"]
    machine: Machine
    _method_codes: dict[type[Method], str] = field(default_factory=dict)

    def job(self, method: Method, noise: Noise, seed: int, tuning: Tuning | None = None) -> Job:
        dataset, recipe, method_class = self.dataset, self.recipe, type(method)
        if reason := obstacle(method, dataset, noise):
            raise UsageError(f"{method.name} needs {reason}.")
        if method_class not in self._method_codes:
            self._method_codes[method_class] = code_fingerprint(method_class)
        spec = RunSpec(
            dataset=dataset.name,
            data_fingerprint=dataset.fingerprint,
            subset=None if self.subset == len(dataset.train_labels) else self.subset,
            trusted=self.trusted,
            noise=noise.kind,
            rate=noise.rate,
            noise_code=noise.code,
            recipe_name=self.recipe_name,
            recipe=recipe,
            backbone_code=self._backbone_code,
            method=method.name,
            method_code=self._method_codes[method_class],
            settings=method.settings,
            seed=seed,
            precision=self.precision,
            execution=self._execution(method_class),
            tuning=tuning,
        )
        backbone = backbone_named(recipe.network)
        threads = self.machine.threads(backbone.heavy)
        return Job(spec, method_class, backbone, noise, self._cost(method, backbone), threads)

    @cached_property
    def _backbone_code(self) -> str:
        return backbone_code(self.recipe)

    def _execution(self, method: type[Method]) -> Execution:
        """CUDA graphs change no result, but only built-in code is known to allow them."""
        if self.execution != "auto":
            return self.execution
        trains_built_in = self.recipe.frozen or not self._backbone_code
        built_in = trains_built_in and method.__module__.startswith("dat_bench.")
        return "graph" if built_in and not self.machine.on_cpu else "eager"

    def _cost(self, method: Method, backbone: Backbone) -> float:
        dataset, recipe = self.dataset, self.recipe
        available = len(dataset.train_labels)
        samples, _ = split_sizes(available, self.subset, recipe.val_fraction, self.trusted)
        samples = recipe.steps_per_epoch(samples) * recipe.batch_size
        flops = forward_flops(backbone, dataset.input_shape) + _OVERHEAD_FLOPS
        # A training pass costs about three forward passes.
        return recipe.epochs * flops * (3 * method.passes * samples + len(dataset.test_labels))


def noise_model(asked: NoiseRequest, dataset: Dataset, data_dir: Path) -> Noise:
    """The noise on this data set, with the hash of its code if it comes from a plugin."""
    return replace(asked.on(dataset, data_dir), code=plugin_code("noise type", asked.kind))


def obstacle(method: Method, dataset: Dataset, noise: Noise) -> str | None:
    """What the method needs and this setting lacks, if anything."""
    wanted = method.privileges()
    if "transition" in wanted and noise.known_classes:
        return "a transition matrix, and open-set noise has none"
    if wanted & {"transition", "trusted"} and not dataset.knows_truth:
        return f"true labels, which {dataset.name} does not have"
    if method.images_only and len(dataset.input_shape) == 1:
        return f"images, and this recipe gives it {dataset.name} as vectors or text"
    if "votes" not in wanted:
        return None
    if dataset.votes is None:
        return f"several annotators' votes, which {dataset.name} does not have: give --annotations"
    if noise.kind.partition(":")[0] not in ("given", "clean", "votes"):
        return f"the annotators' own votes, which the noise {noise} would not change"
    if (dataset.votes.annotators.max() + 1) * dataset.num_classes**2 > _MOST_CONFUSIONS:
        return f"annotators times classes squared to be at most {_MOST_CONFUSIONS:,}"
    return None
