"""The recipe's optimiser, able to move any chosen part of a method's networks."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from dat_bench.training.recipes import Recipe


def trainable(modules: Iterable[nn.Module]) -> list[Tensor]:
    """Looked up at every step, since a method may freeze, thaw or replace a part at any time.

    `Module.parameters` is several times slower, which a small network would feel.
    """
    found: dict[int, Tensor] = {}
    todo: list[nn.Module | None] = [*modules]
    for module in todo:
        if module is not None:
            todo += module._modules.values()
            for each in module._parameters.values():
                if each is not None and each.requires_grad:
                    found[id(each)] = each
    return [*found.values()]


class Optimizer:
    """torch's fused kernels, with one state for each parameter.

    It uses torch's functional form: the classes cost a small network a tenth of each step, and
    fused SGD fails when some parameters have had a step and others not, as in DAT.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.state: dict[Tensor, list[Tensor]] = {}
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        self._lr, self._momentum = self._recipe.schedule_at(epoch)

    def descend(self, loss: Tensor, parameters: list[Tensor]) -> None:
        # Unlike autograd.grad, this lays each gradient out as its parameter is, which the
        # fused kernels assume without checking.
        loss.backward(inputs=parameters)
        grads = [each.grad for each in parameters if each.grad is not None]
        moved = [each for each in parameters if each.grad is not None]
        if moved:
            with torch.no_grad():
                self._update(moved, grads)
        for each in moved:
            each.grad = None

    def _update(self, parameters: list[Tensor], grads: list[Tensor]) -> None:
        first, *others = map(list, zip(*map(self._state_of, parameters), strict=True))
        decay = self._recipe.weight_decay
        if self._recipe.optimizer == "sgd":
            sgd(
                parameters,
                grads,
                [*first],
                fused=True,
                lr=self._lr,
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
            lr=self._lr,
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
