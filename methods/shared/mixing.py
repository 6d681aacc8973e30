"""mixup's blend of a batch with a shuffled copy of itself."""

import torch
from torch import Tensor
from torch.distributions import Beta


class MixupPairs:
    """One weight from Beta(alpha, alpha) and one partner for each row, to apply to many tensors.

    `favour_own` keeps each row at least half itself. Given a mask `among`, the rows in it are
    partnered only with each other.
    """

    def __init__(
        self, rows: Tensor, alpha: float, favour_own: bool = False, among: Tensor | None = None
    ) -> None:
        concentration = torch.full((), alpha, device=rows.device)
        weight = Beta(concentration, concentration, validate_args=False).sample()
        self.weight = torch.maximum(weight, 1 - weight) if favour_own else weight
        draws = torch.rand(len(rows), device=rows.device)
        if among is None:
            self.partners = draws.argsort()
        else:
            self.partners = (draws + ~among).argsort()[(among.cumsum(0) - 1).clamp(min=0)]

    def __call__(self, rows: Tensor) -> Tensor:
        return self.weight * rows + (1 - self.weight) * rows[self.partners]
