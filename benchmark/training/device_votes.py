"""The votes on a run's training samples, as its method reads them."""

import torch
from torch import Tensor

from ..data.crowds.votes import Votes


class DeviceVotes:
    """Implements `dat_bench.methods.contract.Votes`."""

    def __init__(self, votes: Votes, device: torch.device) -> None:
        self.samples, self.annotators, self.labels = (
            torch.tensor(each, device=device)
            for each in (votes.samples, votes.annotators, votes.labels)
        )
        self.num_annotators = int(votes.annotators.max()) + 1
        self._shares = torch.tensor(votes.shares(), device=device)
        self._counts = self.samples.bincount()
        self._starts = self._counts.cumsum(0) - self._counts
        # Every batch has one shape, so that a step can be recorded.
        self._places = torch.arange(int(self._counts.max()), device=device)

    def of(self, indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        present = self._places < self._counts[indices, None]
        at = self._starts[indices, None] + self._places * present
        return self.annotators[at], self.labels[at], present.float()

    def shares(self) -> Tensor:
        return self._shares.clone()
