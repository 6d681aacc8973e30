from collections.abc import Iterator
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Step
from .registry import register
from .settings import setting
from .shared.adversarial import Adversarial


@register("dat")
class DAT(Adversarial):
    """Matches feature distributions with an adversarial head. Qu, Mo and Niu, CVPR 2021.
    The automatic beta is our addition; the paper's is a fixed number.

    By default, Algorithm 1 with the paper's loss. L_dis is computed anew after each update, as
    in the authors' code.
    """

    schedule: Literal["algorithm1", "alternating"] = setting(
        "algorithm1", "algorithm1, or the authors' alternating batches"
    )
    sample_share: float = setting(1.0, "size of D_s as a share of the training set", gt=0, le=1)
    held_out: bool = setting(False, "fix D_s for the whole run and keep it out of step 1")

    def check_settings(self) -> None:
        super().check_settings()
        if self.held_out and self.sample_share == 1:
            raise ValueError("held_out leaves nothing to train on unless sample_share is below 1")
        if self.schedule == "alternating" and self.sample_share < 1:
            raise ValueError("the alternating schedule has no D_s, so sample_share must be 1")

    def setup(self) -> None:
        super().setup()
        if self.held_out:
            self.labelled = self.draw_sample().to(self.labelled.device)

    def draw_sample(self) -> Tensor:
        """Draw D_s, and return the other samples."""
        order = torch.randperm(len(self.task.labels))
        size = max(2, round(self.sample_share * len(order)))
        self.sample, others = self.task.split(order, [size])
        return others

    def iterations(self, among: Tensor) -> Iterator[Step]:
        batches = self.task.batches(among)
        if self.schedule == "alternating":
            for number, batch in enumerate(batches):
                yield Step(self.odd_step if number % 2 else self.classify, batch)
            return
        if not self.held_out:
            self.draw_sample()
        for batch, sample in zip(batches, self.task.stream(self.sample), strict=False):
            yield Step(self.full_step, batch, sample)

    def odd_step(self, batch: Batch) -> Tensor:
        """The labels move h alone; then steps 2 and 3 on the same batch."""
        features = self.network.body(batch.inputs)
        loss = F.cross_entropy(self.network.head(features.detach()), batch.labels)
        self.task.descend(loss, self.network.head)
        self.align(features)
        return loss
