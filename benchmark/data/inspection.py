"""A noise setting on its own, to look at or to use in other code."""

from pathlib import Path

import pandas as pd

from dat_bench.data.noise_types import parse_noise
from dat_bench.data.sources import DATASETS, data_folder, load_dataset
from dat_bench.errors import UsageError, match_name


def noisy_labels(
    dataset: str, noise: str, seed: int = 0, data_dir: str | Path | None = None
) -> pd.DataFrame:
    """`index`, `label` and `true_label` for the whole training set, as runs of this seed see it."""
    requests = parse_noise([noise])
    if len(requests) > 1:
        raise UsageError(f"Give one noise setting, not {len(requests)}.")
    data = load_dataset(match_name("data set", dataset, DATASETS), data_dir)
    given = requests[0].on(data, data_folder(data_dir)).corrupt(data, seed)
    return pd.DataFrame({"label": given, "true_label": data.train_labels}).reset_index()
