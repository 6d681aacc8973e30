"""What each paper ran, and the test accuracies (%) that it printed."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Protocol:
    source: str
    dataset: str
    noise: list[str]
    # For each method, a figure for each noise setting; None where none could be checked.
    published: dict[str, list[float | None]]
    seeds: int
    column: str = "acc_last"
    rule: str = "mean test accuracy of the last 10 of 200 epochs"
    # The methods that have a recipe of their own, not the one named like the protocol.
    recipes: dict[str, str] = field(default_factory=dict)
    # Where the source has been matched in this too.
    precision: str | None = None
    # What still differs from the source.
    departures: str = ""
    trusted: int = 0
    # With these rates, each entry of `noise` is a type, and a figure is the area under its errors.
    rates: tuple[float, ...] = ()

    @property
    def noise_settings(self) -> list[str]:
        return [f"{kind}:{rate}" for kind in self.noise for rate in self.rates] or self.noise


_COTEACHING = "Han et al., Co-teaching, NeurIPS 2018, tables 4 and 5"
_COTEACHING_NOISE = ["pair:0.45", "sym:0.5", "sym:0.2"]
_DAT = "the example script in Tyqnn0323/DAT at bb70f6f; the paper's figures could not be checked"
_CIFAR10N: dict[str, list[float | None]] = {
    "ce": [91.70, 90.20, 83.91],
    "coteaching": [91.93, 90.69, 80.92],
    "elr": [93.00, 92.20, 87.89],
    "elr-plus": [95.32, 94.89, 91.75],
    "dividemix": [95.62, 95.72, 93.10],
    "sop": [91.69, 89.83, 83.66],
    "sop-plus": [96.04, 95.70, 92.89],
}

PROTOCOLS = {
    "jocor-mnist": Protocol(
        "Wei et al., JoCoR, CVPR 2020, as quoted by a secondary source",
        "mnist",
        ["sym:0.2", "sym:0.5"],
        {
            "ce": [79.56, 52.66],
            "coteaching": [95.10, 89.82],
            "coteaching-plus": [97.81, 95.80],
            "jocor": [98.06, 96.64],
        },
        seeds=3,
    ),
    "glc-mnist": Protocol(
        "Hendrycks et al., GLC, NeurIPS 2018: the table of results in mmazeika/glc at 5b456a0",
        "mnist",
        ["uniform", "random-flip"],
        {"ce": [12.3, 51.1], "glc": [6.3, 2.9]},
        seeds=1,
        rule="the last epoch, over 11 noise rates from 0 to 1, with 1% trusted",
        departures=(
            "the trusted set has the classes in proportion, every step has two trusted samples "
            "at a weight of 1%, and the last layer has torch's initial weights"
        ),
        trusted=600,
        rates=tuple(each / 10 for each in range(11)),
    ),
    "coteaching-mnist": Protocol(
        _COTEACHING,
        "mnist",
        _COTEACHING_NOISE,
        {"ce": [56.52, 66.05, 94.05], "coteaching": [87.63, 91.32, 97.25]},
        seeds=5,
    ),
    "coteaching-cifar10": Protocol(
        _COTEACHING,
        "cifar10",
        _COTEACHING_NOISE,
        {"ce": [49.50, 48.87, 76.25], "coteaching": [72.62, 74.02, 82.32]},
        seeds=5,
    ),
    "cifar10n": Protocol(
        "Hudovernik et al., ReScience C 2026: the README of KlemenVovk/noisy-labels at 3d92600",
        "cifar10",
        ["human:aggregate", "human:random1", "human:worst"],
        _CIFAR10N,
        seeds=3,
        column="acc_oracle",
        rule="the best test epoch, which peeks at the test set",
        recipes={each: f"cifar10n-{each}" for each in _CIFAR10N if each != "ce"},
        precision="fp32",
        departures=(
            "inputs are normalised by measured statistics, and TF32 is off; "
            "Co-teaching's ramp is an epoch ahead "
            "and its loss is divided once; ELR+ ramps its averaging by epoch and is scored half as "
            "often; DivideMix passes its views together and does not clamp the logits of its "
            "penalty; SOP+ has our strong view, not AutoAugment"
        ),
    ),
    "dat-mnist": Protocol(_DAT, "mnist", ["sym:0.8"], {"dat": [None]}, seeds=1),
    "dat-cifar10": Protocol(_DAT, "cifar10", ["pair:0.45"], {"dat": [None]}, seeds=1),
}
