"""The recipe's optimiser, able to move any chosen part of a method's networks."""

import math
from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from ..config.recipe import Recipe

# A module's own fields of the recipe, as pairs. They lie on the module, so checkpoints have them.
Fields = tuple[tuple[str, Any], ...]
OWN_FIELDS = "_optimiser_fields"
CONFIGURABLE = ("optimizer", "lr", "momentum", "weight_decay", "schedule")
_NEWTON_SCHULZ_STEPS = 3


def trainable(modules: Iterable[nn.Module]) -> tuple[list[Tensor], dict[int, Fields]]:
    """The weights, and by id the fields of those that have their own.

    They are looked up at every step, since a method may freeze, thaw or replace a part at any
    time. `Module.parameters` is several times slower, which a small network would feel.
    """
    found: dict[int, Tensor] = {}
    own: dict[int, Fields] = {}
    todo: list[nn.Module | None] = [*modules]
    for module in todo:
        if module is not None:
            todo += module._modules.values()
            for each in module._parameters.values():
                if each is not None and each.requires_grad:
                    found[id(each)] = each
                    if OWN_FIELDS in module.__dict__:
                        own[id(each)] = module.__dict__[OWN_FIELDS]
    return [*found.values()], own


class Optimizer:
    """torch's fused kernels, with one state for each parameter.

    It uses torch's functional form: the classes cost a small network a tenth of each step, and
    fused SGD fails when some parameters have had a step and others not, as in DAT.
    """

    def __init__(self, recipe: Recipe, dtype: torch.dtype = torch.float32) -> None:
        self._recipe, self._dtype = recipe, dtype
        self.state: dict[Tensor, list[Tensor]] = {}
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        self._epoch = epoch
        self.lr, self._momentum = self._recipe.schedule_at(epoch)
        self._variants: dict[Fields, Optimizer] = {}

    def descend(self, loss: Tensor, parameters: list[Tensor], own: dict[int, Fields]) -> None:
        # Unlike autograd.grad, this lays each gradient out as its parameter is, which the
        # fused kernels assume without checking.
        loss.backward(inputs=parameters)
        if self._recipe.clip_norm:
            nn.utils.clip_grad_norm_(parameters, self._recipe.clip_norm)
        groups: dict[Fields, list[Tensor]] = {}
        for each in parameters:
            if each.grad is not None:
                groups.setdefault(own.get(id(each), ()), []).append(each)
        for fields, moved in groups.items():
            with torch.no_grad():
                self._with(fields)._update(moved)
            for each in moved:
                each.grad = None

    def _with(self, fields: Fields) -> Optimizer:
        if fields and fields not in self._variants:
            variant = Optimizer(self._recipe.model_copy(update=dict(fields)), self._dtype)
            variant.state, self._variants[fields] = self.state, variant
            variant.start_epoch(self._epoch)
        return self._variants[fields] if fields else self

    def _update(self, parameters: list[Tensor]) -> None:
        if self._recipe.optimizer == "sgd":
            self._sgd(parameters)
        elif self._recipe.optimizer == "adam":
            self._adam(parameters, self._recipe.weight_decay)
        else:
            self._muon([each for each in parameters if each.ndim == 4])
            self._adam([each for each in parameters if each.ndim != 4], 0)

    def _sgd(self, parameters: list[Tensor]) -> None:
        sgd(
            parameters,
            _gradients(parameters),
            [self._state_of(each, adam=False)[0] for each in parameters],
            fused=True,
            lr=self.lr,
            momentum=self._momentum,
            weight_decay=self._recipe.weight_decay,
            dampening=0,
            nesterov=False,
            maximize=False,
        )

    def _adam(self, parameters: list[Tensor], decay: float) -> None:
        states = [self._state_of(each, adam=True) for each in parameters]
        means, squares, steps = ([each[at] for each in states] for at in range(3))
        adam(
            parameters,
            _gradients(parameters),
            means,
            squares,
            [],
            steps,
            fused=True,
            lr=self.lr,
            beta1=self._momentum,
            beta2=0.999,
            eps=1e-8,
            weight_decay=decay,
            amsgrad=False,
            maximize=False,
        )

    def _muon(self, filters: list[Tensor]) -> None:
        """torch's own Muon takes no filters, and needs bfloat16 even where that is emulated."""
        for weights, gradient in zip(filters, _gradients(filters), strict=True):
            mean = self._state_of(weights, adam=False)[0].lerp_(gradient, 1 - self._momentum)
            # With the channels last, as they lie in memory, this copies nothing.
            ahead = gradient.lerp(mean, self._momentum).movedim(1, -1)
            direction = orthogonalised(ahead.flatten(1).to(self._dtype))
            # At this size, a step is about as long as Adam's at the same rate.
            size = 0.2 * math.sqrt(max(direction.shape)) * self.lr
            weights.mul_(1 - self.lr * self._recipe.weight_decay)
            weights.movedim(1, -1).sub_(direction.reshape(ahead.shape), alpha=size)

    def _state_of(self, parameter: Tensor, adam: bool) -> list[Tensor]:
        state = self.state.get(parameter)
        if state is None:
            state = self.state[parameter] = [torch.zeros_like(parameter)]
            if adam:
                state += [torch.zeros_like(parameter), parameter.new_zeros(())]
        return state


def _gradients(parameters: list[Tensor]) -> list[Tensor]:
    return [cast(Tensor, each.grad) for each in parameters]


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Muon's Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix
