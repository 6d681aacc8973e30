"""The built-in methods by family, as their papers name them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    title: str
    # What `--methods` calls it.
    group: str
    # Its member of the group `quick`.
    example: str = ""


@dataclass(frozen=True)
class Paper:
    name: str
    family: Family
    # In the report's references.bib.
    key: str = ""

    @property
    def year(self) -> str:
        return re.sub(r"\D", "", self.key)


# Each method's name in print, and its entry.
_BY_FAMILY: dict[Family, dict[str, tuple[str, ...]]] = {
    Family("Baselines", "baselines", "ce"): {
        "ce": ("CE",),
        "logistic-regression": ("Logistic regression",),
        "label-smoothing": ("Label smoothing", "szegedy2016rethinking"),
        "mixup": ("mixup", "zhang2018mixup"),
    },
    Family("Robust losses", "robust-losses", "nce-rce"): {
        "gce": ("GCE", "zhang2018generalized"),
        "mae": ("MAE", "ghosh2017robust"),
        "sce": ("SCE", "wang2019symmetric"),
        "nce-rce": ("NCE+RCE", "ma2020normalized"),
        "agce": ("AGCE", "zhou2021asymmetric"),
        "gjs": ("GJS", "englesson2021generalized"),
        "anl-ce": ("ANL-CE", "ye2023active"),
        "logitclip": ("LogitClip", "wei2023mitigating"),
    },
    Family("Transition matrix", "transition-matrix", "volminnet"): {
        "forward": ("Forward", "patrini2017making"),
        "forward-oracle": ("Forward, true T", "patrini2017making"),
        "volminnet": ("VolMinNet", "li2021provably"),
    },
    Family("Sample selection", "selection", "jocor"): {
        "coteaching": ("Co-teaching", "han2018coteaching"),
        "coteaching-plus": ("Co-teaching+", "yu2019disagreement"),
        "jocor": ("JoCoR", "wei2020combating"),
        "confident-learning": ("Confident learning", "northcutt2021confident"),
        "aum": ("AUM", "pleiss2020identifying"),
        "cores2": ("CORES²", "cheng2021learning"),
    },
    Family("Regularisation and correction", "correction", "sop-plus"): {
        "elr": ("ELR", "liu2020early"),
        "elr-plus": ("ELR+", "liu2020early"),
        "sop": ("SOP", "liu2022robust"),
        "sop-plus": ("SOP+", "liu2022robust"),
        "pencil": ("PENCIL", "yi2019probabilistic"),
        "audit-clean": ("Audit, then CE",),
    },
    Family("Semi-supervised and contrastive", "semi-supervised", "disc"): {
        "dividemix": ("DivideMix", "li2020dividemix"),
        "disc": ("DISC", "li2023disc"),
        "unicon": ("UNICON", "karim2022unicon"),
        "ssr": ("SSR", "feng2022ssr"),
        "promix": ("ProMix", "xiao2023promix"),
    },
    Family("Adversarial", "adversarial", "dat"): {
        "dat": ("DAT", "qu2021dat"),
        "dat-adaptive": ("DAT, adaptive", "qu2021dat"),
    },
    Family("With a trusted set", "trusted", "glc"): {
        "ce-clean": ("CE, fine-tuned",),
        "dat-clean": ("DAT, trusted", "qu2021dat"),
        "glc": ("GLC", "hendrycks2018using"),
        "meta-weight-net": ("Meta-Weight-Net", "shu2019meta"),
    },
    Family("Crowds", "crowds", "crowd-em"): {
        "soft-labels": ("Soft labels",),
        "crowd-layer": ("Crowd layer", "rodrigues2018deep"),
        "crowd-em": ("Crowd EM", "rodrigues2018deep"),
    },
}
PAPERS = {
    method: Paper(name, family, *key)
    for family, methods in _BY_FAMILY.items()
    for method, (name, *key) in methods.items()
}
OTHERS = Family("Others", "others")
FAMILIES = [*_BY_FAMILY, OTHERS]


def paper_of(method: str) -> Paper:
    return PAPERS.get(method, Paper(method, OTHERS))
