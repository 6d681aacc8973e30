from collections.abc import Iterator

from .ce import CrossEntropy
from .contract import Privilege, Step
from .registry import register
from .settings import setting


@register("ce-clean")
class FineTunedCrossEntropy(CrossEntropy):
    """Cross-entropy on the noisy labels, then fine-tuning on a trusted set.

    Both stages fit inside the recipe's epochs and schedule, with as many steps as CE takes.
    """

    finetune: float = setting(
        0.5, "share of the epochs spent on the trusted set", gt=0, le=1, search=(0.1, 0.95)
    )

    def privileges(self) -> set[Privilege]:
        return {"trusted"}

    def steps(self, epoch: int) -> Iterator[Step]:
        tuning = epoch >= self.task.epochs - max(1, round(self.finetune * self.task.epochs))
        for noisy, trusted in zip(self.task.batches(), self.task.trusted_stream(), strict=False):
            yield Step(self.step, trusted if tuning else noisy)
