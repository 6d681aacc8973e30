"""Which class each class is mistaken for under asymmetric noise."""

from collections.abc import Iterable, Sequence


def cycles(groups: Iterable[Sequence[int]]) -> dict[int, int]:
    """Each class moves to the next of its group, and the last to the first."""
    return {
        source: group[(position + 1) % len(group)]
        for group in groups
        for position, source in enumerate(group)
    }


DIGITS = {7: 1, 2: 7, 3: 8, 5: 6, 6: 5}
# boot -> sneaker -> sandal, pullover -> shirt, coat <-> dress
FASHION_MNIST = {9: 7, 7: 5, 2: 6, 4: 3, 3: 4}
# truck -> automobile, bird -> airplane, deer -> horse, cat <-> dog
CIFAR10 = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
CIFAR100_SUPERCLASSES = (
    (4, 30, 55, 72, 95),
    (1, 32, 67, 73, 91),
    (54, 62, 70, 82, 92),
    (9, 10, 16, 28, 61),
    (0, 51, 53, 57, 83),
    (22, 39, 40, 86, 87),
    (5, 20, 25, 84, 94),
    (6, 7, 14, 18, 24),
    (3, 42, 43, 88, 97),
    (12, 17, 37, 68, 76),
    (23, 33, 49, 60, 71),
    (15, 19, 21, 31, 38),
    (34, 63, 64, 66, 75),
    (26, 45, 77, 79, 99),
    (2, 11, 35, 46, 98),
    (27, 29, 44, 78, 93),
    (36, 50, 65, 74, 80),
    (47, 52, 56, 59, 96),
    (8, 13, 48, 58, 90),
    (41, 69, 81, 85, 89),
)
CIFAR100 = cycles(CIFAR100_SUPERCLASSES)
