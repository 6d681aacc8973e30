"""What a method is handed, and what it must provide."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Literal, Protocol

from torch import Tensor, nn

from .settings import declared_settings, settings_model

Privilege = Literal["noise_rate", "transition", "trusted", "votes"]
Ingredient = Literal["adam", "sgd", "augmentation", "strong augmentation"]
Predictor = Callable[[Tensor], Tensor]


class Network(nn.Module):
    """Inputs to features (`body`) to logits (`head`). Both return float32 at any precision."""

    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.head = head

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.body(inputs))


class Batch(Protocol):
    @property
    def indices(self) -> Tensor:
        """Positions in `Task.labels`, stable over the run: the key for per-sample state."""

    @property
    def inputs(self) -> Tensor:
        """Scaled and augmented as the recipe says."""

    @property
    def labels(self) -> Tensor:
        """As given, so possibly wrong."""

    def weak_view(self) -> Tensor:
        """The inputs under another draw of the recipe's augmentation."""

    def strong_view(self) -> Tensor:
        """A weak view, distorted further and with a patch cut out; each image in its own way."""


class Votes(Protocol):
    """Each training sample's votes. The first three hold one entry a vote, sorted by sample."""

    # Positions in `Task.labels`.
    samples: Tensor
    annotators: Tensor
    labels: Tensor
    num_annotators: int

    def of(self, indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A row for each sample, of its annotators, their labels, and 1 or for padding 0."""

    def shares(self) -> Tensor:
        """For each sample, the share of its votes that each class got."""


class Step:
    """One call for the engine to make: `function(*batches)`, which returns a loss to log.

    The engine may record the call and replay it for the rest of the epoch. So within one epoch
    the function keeps its shapes, changes state only in place in tensors, draws random numbers
    only from torch, and never reads a value back to Python.
    """

    def __init__(self, function: Callable[..., Tensor], *batches: Batch) -> None:
        self.function = function
        self.batches = batches


class Task(Protocol):
    """A method's whole view of a run. It holds no true label and no test sample."""

    num_classes: int
    # The width of what a network's body gives.
    num_features: int
    epochs: int
    batch_size: int
    steps_per_epoch: int
    labels: Tensor

    @property
    def noise_rate(self) -> float | None:
        """The expected share of wrong labels, if known. Needs the privilege `noise_rate`."""

    @property
    def transition(self) -> Tensor:
        """T[i, j] = P(given j | true i). Needs the privilege `transition`."""

    @property
    def votes(self) -> Votes:
        """What each annotator said. Needs the privilege `votes`."""

    @property
    def trusted_labels(self) -> Tensor:
        """The true labels of the trusted set. Needs the privilege `trusted`."""

    def network(self) -> Network:
        """A new network. For one seed, every method gets the same first one, second one, ..."""

    def head(self, outputs: int | None = None) -> nn.Module:
        """A new head of the recipe's shape, by default with an output for each class."""

    def module[M: nn.Module](self, build: Callable[[], M]) -> M:
        """A module of the method's own, from `build()`: seeded, on the device, and in float32."""

    def configure(self, module: nn.Module, **fields: Any) -> None:
        """Give `module` its own `optimizer`, `lr`, `momentum`, `weight_decay` or `schedule`.

        Call it before the module's first step. What is not given stays as in the recipe.
        """

    def batches(self, among: Tensor | None = None, size: int | None = None) -> Iterator[Batch]:
        """This epoch's pass over the training set, or over the indices `among`."""

    def stream(self, among: Tensor | None = None, size: int | None = None) -> Iterator[Batch]:
        """Endless batches, in an order independent of `batches`."""

    def trusted_stream(self, size: int | None = None) -> Iterator[Batch]:
        """Endless batches of the trusted set, with true labels. Needs the privilege `trusted`."""

    def descend(self, loss: Tensor, *modules: nn.Module) -> Tensor:
        """Move what is now trainable in `modules` one optimiser step down `loss`, and return it.

        Each parameter has one optimiser state, whichever loss moves it.
        """

    def virtual_step(self, loss: Tensor, network: nn.Module, lr: float | None = None) -> Predictor:
        """`network` as one plain SGD step down `loss` would leave it. It is not changed.

        Gradients flow through that step. By default `lr` is the recipe's in this epoch.
        """

    def split(self, order: Tensor, at: int | Sequence[int]) -> tuple[Tensor, ...]:
        """As `order.tensor_split(at)`, but copies of a sample, or one group, stay in one part."""

    def logits(self, network: nn.Module, among: Tensor | None = None) -> Tensor:
        """For every training sample, or those `among`: unaugmented, in evaluation mode."""

    def features(self, network: Network, among: Tensor | None = None) -> Tensor:
        """As `logits`, but from the network's body."""

    def trusted_logits(self, network: nn.Module) -> Tensor:
        """As `logits`, in the order of `trusted_labels`. Needs the privilege `trusted`."""

    def audit(self) -> tuple[Tensor, Tensor, Tensor]:
        """What `dat-bench audit` would say of the training samples and their given labels.

        For each: a score from 0 to 1, a suggested class, and whether to change the label to it.
        """

    def log(self, **values: float | Tensor) -> None:
        """Record numbers, in a step or between steps. Each name's mean over an epoch is stored.

        A tensor counts as its mean, and is not read back until the epoch ends.
        """

    def rehearse(
        self,
        method: Method,
        among: Tensor,
        judge: Callable[[], float] | None = None,
        epochs: int | None = None,
    ) -> None:
        """Train another method from scratch on part of the samples.

        It gets the recipe, with other `epochs` if given, networks of its own, and no privilege.
        `judge` is called after each epoch, and the networks end as they were when it was lowest.
        """


class Method:
    """A way to train on noisy labels. Override `step`, and whichever other hooks you need."""

    name: ClassVar[str]
    # Training passes per batch, where CE makes one. It orders runs and weighs the time left.
    passes: ClassVar[float] = 1
    # Packages that it imports beyond dat-bench's own needs.
    requires: ClassVar[tuple[str, ...]] = ()
    # What its paper trains with. A table names those that the shared recipe lacks.
    paper_uses: ClassVar[tuple[Ingredient, ...]] = ()
    # It works on pixels in a way that has no counterpart for vectors or text, so those are refused.
    images_only: ClassVar[bool] = False
    # False if its steps cannot keep the rules of `Step`. They are then never recorded.
    recordable: ClassVar[bool] = True

    task: Task
    network: Network

    def __init__(self, **settings: Any) -> None:
        owner: type = type(self)
        checked = settings_model(owner)(**settings)
        vars(self).update(checked)
        self.settings = checked.model_dump(mode="json")  # As a run's record holds them.
        self.check_settings()

    def check_settings(self) -> None:
        """Raise ValueError for settings that do not go together."""

    def search_ranges(self) -> dict[str, tuple[float, float]]:
        """What `tune` may vary. Leave out a setting that the others make idle."""
        declared = declared_settings(type(self))
        return {name: each.search for name, each in declared.items() if each.search}

    def privileges(self) -> set[Privilege]:
        """What the method is told beyond inputs and given labels. Reports mark it."""
        return set()

    def start(self, task: Task) -> None:
        self.task = task
        self.network = task.network()
        self.setup()

    def setup(self) -> None:
        """Create further networks and per-sample state."""

    def steps(self, epoch: int) -> Iterator[Step]:
        """The steps of one epoch, counted from 0. Schedules and between-epoch work go here."""
        for batch in self.task.batches():
            yield Step(self.step, batch)

    def step(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def epochs_in(self, share: float) -> int:
        """The length of an opening stage: rounded up, but leaving an epoch for what follows."""
        return min(math.ceil(share * self.task.epochs - 1e-9), self.task.epochs - 1)

    def predictors(self) -> Sequence[Predictor]:
        """Functions from inputs to logits. Each is scored alone, and the scores are averaged."""
        return [self.network]

    def label_scores(self) -> Tensor | None:
        """After training, a number for each training sample: the higher, the likelier wrong.

        With None, the detection table uses the predictors' log-odds against each label.
        """
        return None


class LossMethod(Method):
    """A method that is only a loss function."""

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """One value per sample."""
        raise NotImplementedError

    def step(self, batch: Batch) -> Tensor:
        loss = self.loss(self.network(batch.inputs), batch.labels).mean()
        return self.task.descend(loss, self.network)
