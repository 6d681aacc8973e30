"""The recipe's optimiser, able to move any chosen part of a method's networks."""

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

    def __init__(self, recipe: Recipe, state: dict[Tensor, list[Tensor]] | None = None) -> None:
        self._recipe = recipe
        self.state = {} if state is None else state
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
                self._with(fields)._update(moved, [cast(Tensor, each.grad) for each in moved])
            for each in moved:
                each.grad = None

    def _with(self, fields: Fields) -> Optimizer:
        if fields and fields not in self._variants:
            self._variants[fields] = Optimizer(
                self._recipe.model_copy(update=dict(fields)), self.state
            )
            self._variants[fields].start_epoch(self._epoch)
        return self._variants[fields] if fields else self

    def _update(self, parameters: list[Tensor], grads: list[Tensor]) -> None:
        first, *others = map(list, zip(*map(self._state_of, parameters), strict=True))
        decay = self._recipe.weight_decay
        if self._recipe.optimizer == "sgd":
            sgd(
                parameters,
                grads,
                [*first],
                fused=True,
                lr=self.lr,
                momentum=self._momentum,
                weight_decay=decay,
                dampening=0,
                nesterov=False,
                maximize=False,
            )
            return
        squares, steps = others
        adam(
            parameters,
            grads,
            first,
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

    def _state_of(self, parameter: Tensor) -> list[Tensor]:
        state = self.state.get(parameter)
        if state is None:
            state = self.state[parameter] = [torch.zeros_like(parameter)]
            if self._recipe.optimizer == "adam":
                state += [torch.zeros_like(parameter), parameter.new_zeros(())]
        return state
