"""The methods' losses, and DAT's update, for any training loop. Each runs its method's own code."""

from types import SimpleNamespace
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from .methods import METHODS, Network
from .methods.elr import clamped_softmax
from .methods.shared.small_loss import cross_entropies, exchanged_loss
from .training.optimizer import trainable
from .utils.errors import UsageError, as_usage_error


def _method(name: str, settings: dict[str, Any]) -> Any:
    with as_usage_error(name):
        return METHODS[name](**settings)


class _Loss(nn.Module):
    """Its keywords are the settings that `dat-bench list METHOD` shows."""

    method: ClassVar[str]

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._method = _method(self.method, settings)


class _SampleLoss(_Loss):
    def __init__(self, reduction: Literal["mean", "sum", "none"] = "mean", **settings: Any) -> None:
        super().__init__(**settings)
        if reduction not in ("mean", "sum", "none"):
            raise UsageError(f"Bad reduction {reduction!r}: give mean, sum or none.")
        self.reduction = reduction

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = self._method.loss(_at_least_float32(logits), labels)
        return losses if self.reduction == "none" else getattr(losses, self.reduction)()


def _at_least_float32(logits: Tensor) -> Tensor:
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


class GCELoss(_SampleLoss):
    method = "gce"


class MAELoss(_SampleLoss):
    method = "mae"


class SCELoss(_SampleLoss):
    method = "sce"


class NCERCELoss(_SampleLoss):
    method = "nce-rce"


class AGCELoss(_SampleLoss):
    method = "agce"


class ANLCELoss(_SampleLoss):
    """Without the L1 penalty, which needs the network's weights."""

    method = "anl-ce"


class LogitClipLoss(_SampleLoss):
    method = "logitclip"


class LabelSmoothingLoss(_SampleLoss):
    method = "label-smoothing"


class ForwardLoss(_SampleLoss):
    """`transition[i, j]` is the probability of the label j for a sample of class i."""

    method = "forward-oracle"
    log_columns: Tensor

    def __init__(self, transition: Any, reduction: Literal["mean", "sum", "none"] = "mean") -> None:
        super().__init__(reduction)
        matrix = torch.as_tensor(transition, dtype=torch.float32)
        if matrix.shape != (len(matrix),) * 2 or (matrix.sum(1) - 1).abs().max() > 0.02:
            raise UsageError("The transition matrix must be square, with rows that sum to 1.")
        self._method.task = SimpleNamespace(transition=matrix)
        self._method.setup()
        self.register_buffer("log_columns", self._method.log_columns)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._method.log_columns = self.log_columns  # `to` may have moved it.
        return super().forward(logits, labels)


class GJSLoss(_Loss):
    """For one network's logits on two views of a batch."""

    method = "gjs"

    def forward(self, first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
        return self._method.loss(*map(_at_least_float32, (first, second)), labels).mean()


class ELRLoss(_Loss):
    """It remembers each sample's predictions, so it takes their `indices` too."""

    method = "elr"
    targets: Tensor

    def __init__(self, num_samples: int, num_classes: int, **settings: Any) -> None:
        super().__init__(**settings)
        self.register_buffer("targets", torch.zeros(num_samples, num_classes))

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        logits = _at_least_float32(logits)
        targets = self._method.remember(self.targets, indices, clamped_softmax(logits))
        return self._method.loss(logits, labels, targets)


class CoTeachingLoss(_Loss):
    """For two networks at once. `forget` is the share of the batch to drop."""

    method = "coteaching"

    def forward(self, first: Tensor, second: Tensor, labels: Tensor, forget: float) -> Tensor:
        self._method.forget = forget
        one, other = cross_entropies([*map(_at_least_float32, (first, second))], labels)
        return exchanged_loss(one, other, self._method.kept(len(labels)))


class JoCoRLoss(_Loss):
    """For two networks at once. `forget` is the share of the batch to drop."""

    method = "jocor"

    def forward(self, first: Tensor, second: Tensor, labels: Tensor, forget: float) -> Tensor:
        self._method.forget = forget
        return self._method.loss([*map(_at_least_float32, (first, second))], labels)


class DATUpdate:
    """One iteration of DAT's three steps. `optimizer` holds the weights of all three modules.

    `beta` is a number, since the automatic one needs held-back samples and a schedule.
    """

    def __init__(
        self,
        body: nn.Module,
        head: nn.Module,
        adversary: nn.Module,
        optimizer: torch.optim.Optimizer,
        *,
        beta: float,
        **settings: Any,
    ) -> None:
        held = {id(each) for group in optimizer.param_groups for each in group["params"]}
        if any(id(each) not in held for each in trainable([body, head, adversary])[0]):
            raise UsageError("The optimizer must hold the weights of body, head and adversary.")
        if isinstance(beta, str):
            raise UsageError("Give beta as a number.")
        self._optimizer, self._method = optimizer, _method("dat", settings | {"beta": beta})
        self._method.network, self._method.adversary = Network(body, head), adversary
        self._method.task = SimpleNamespace(descend=self._descend)
        self._method.beta_tensor = torch.tensor(self._method.beta)

    def __call__(self, inputs: Tensor, labels: Tensor, unlabelled: Tensor | None = None) -> Tensor:
        """Returns the cross-entropy of both heads. Steps 2 and 3 use `unlabelled`, or `inputs`."""
        sample = SimpleNamespace(inputs=inputs if unlabelled is None else unlabelled)
        return self._method.full_step(SimpleNamespace(inputs=inputs, labels=labels), sample)

    def _descend(self, loss: Tensor, *modules: nn.Module) -> Tensor:
        # An optimiser passes over the weights that have no gradient.
        self._optimizer.zero_grad(set_to_none=True)
        if parameters := trainable(modules)[0]:
            loss.backward(inputs=parameters)
            self._optimizer.step()
        return loss.detach()
