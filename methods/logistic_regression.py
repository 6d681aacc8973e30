from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from .contract import Method, Predictor, Step
from .registry import register
from .shared.regression import MOST_VALUES, best_regression, regressions


class _Flat(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.flatten(1).float()


@register("logistic-regression")
class LogisticRegression(Method):
    """A linear model on the inputs, as the plain alternative to any network.

    A held-out fifth of the given labels chooses its penalty, and it is then fitted to all of them.
    It takes no steps, so the recipe's network, optimiser and augmentation play no part.
    """

    def setup(self) -> None:
        first = torch.zeros(1, dtype=torch.long, device=self.task.labels.device)
        sizes = self.task.logits(_Flat(), first).shape[1], self.task.num_classes
        self.linear = self.task.module(lambda: nn.Linear(*sizes))
        self.model = nn.Sequential(_Flat(), self.linear)

    def steps(self, epoch: int) -> Iterator[Step]:
        if epoch == 0:
            self.fit()
        return iter(())

    def fit(self) -> None:
        task = self.task
        order = torch.randperm(len(task.labels), device=task.labels.device)
        order = order[: max(5, MOST_VALUES // self.linear.in_features)]
        held, rest = task.split(order, [max(1, len(order) // 5)])

        def samples(among: Tensor) -> tuple[Tensor, Tensor]:
            return task.logits(_Flat(), among).cpu(), task.labels[among].cpu()

        chosen = best_regression(*samples(rest), *samples(held), task.num_classes)
        [final] = regressions(*samples(order), task.num_classes, [chosen.penalty])
        self.linear.load_state_dict({"weight": final.weight, "bias": final.bias})

    def predictors(self) -> Sequence[Predictor]:
        return [self.model]
