"""What every variant of DAT shares: the three steps, and the choice of beta."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ..contract import Batch, Method, Step
from ..settings import setting
from .auto_beta import RELEASE, AutoBeta, agreement, hold_back
from .discrepancy import DISCREPANCIES, DiscrepancyName


class Adversarial(Method):
    """A feature extractor g (`network.body`) feeds a head h (`network.head`) and an adversary."""

    passes = 2
    paper_uses = ("adam",)

    alpha: float = setting(
        0.005, "weight of L_dis for the adversary; 0 skips step 2", ge=0, search=(0.001, 0.5)
    )
    beta: float | Literal["auto"] = setting(
        "auto",
        "weight of L_dis for the features: a number, as in the paper, or auto, which is ours",
        search=(0.3, 60),
    )
    loss: DiscrepancyName = setting("paper", "L_dis: paper, entropy, jsd, march or may")

    def check_settings(self) -> None:
        if self.beta != "auto" and self.beta < 0:
            raise ValueError("beta must be auto, or a number from 0")

    def search_ranges(self) -> dict[str, tuple[float, float]]:
        ranges = super().search_ranges()
        return {n: ends for n, ends in ranges.items() if n != "beta" or self.beta != "auto"}

    def setup(self) -> None:
        self.adversary = self.task.head()
        # The samples whose labels step 1 may use.
        self.labelled = torch.arange(len(self.task.labels), device=self.task.labels.device)
        self.rule = AutoBeta()
        self.current_beta = 0.0 if self.beta == "auto" else self.beta
        # A recorded step would freeze a Python number, so the steps read this copy of it.
        self.beta_tensor = torch.tensor(self.current_beta, device=self.task.labels.device)

    def steps(self, epoch: int) -> Iterator[Step]:
        task = self.task
        if self.beta != "auto" or epoch >= RELEASE * task.epochs or len(self.labelled) < 3:
            task.log(beta=self.current_beta)
            yield from self.iterations(self.labelled)
            return
        if epoch == 0:
            self.held, self.trained, self.seen = hold_back(task, self.labelled)
        iterations = self.iterations(self.trained)
        half = max(1, task.steps_per_epoch * len(self.trained) // len(task.labels) // 2)
        for done, part in ((0.5, islice(iterations, half)), (1, iterations)):
            task.log(beta=self.current_beta)
            yield from part
            self.update_beta((epoch + done) / task.epochs)

    def update_beta(self, progress: float) -> None:
        task = self.task
        seen, held = (
            (task.logits(self.network, e), task.labels[e]) for e in (self.seen, self.held)
        )
        self.current_beta = self.rule.update(agreement(*seen, *held), progress)
        self.beta_tensor.fill_(self.current_beta)

    def iterations(self, among: Tensor) -> Iterator[Step]:
        """One epoch's steps, of which step 1 sees only the samples `among`."""
        raise NotImplementedError

    def full_step(self, batch: Batch, sample: Batch) -> Tensor:
        """One iteration of Algorithm 1. The labels of `sample` go unused."""
        loss = self.classify(batch)
        self.align(self.network.body(sample.inputs))
        return loss

    def classify(self, batch: Batch) -> Tensor:
        """Step 1: g and both heads descend cross-entropy."""
        features = self.network.body(batch.inputs)
        loss = F.cross_entropy(self.network.head(features), batch.labels)
        loss = loss + F.cross_entropy(self.adversary(features), batch.labels)
        return self.task.descend(loss, self.network, self.adversary)

    def align(self, features: Tensor) -> None:
        """Step 2: the adversary ascends L_dis. Step 3: g descends it.

        Step 2 moves neither g nor h, so one pass through them serves both steps.
        """
        discrepancy = DISCREPANCIES[self.loss]
        logits = self.network.head(features)
        if self.alpha:
            apart = discrepancy(logits.detach(), self.adversary(features.detach()))
            self.task.descend(-self.alpha * apart, self.adversary)
        if self.beta != 0:
            apart = discrepancy(logits, self.adversary(features))
            self.task.descend(self.beta_tensor * apart, self.network.body)
