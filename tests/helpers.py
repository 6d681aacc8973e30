"""Small data sets and runs, built without the runner."""

import numpy as np
import torch

from dat_bench.data.dataset import Dataset
from dat_bench.data.noise import Noise
from dat_bench.methods import METHODS
from dat_bench.store.record import Record
from dat_bench.training.loop import train
from dat_bench.training.recipes import Recipe
from dat_bench.training.setup import set_up
from dat_bench.training.spec import RunSpec


def blobs(classes=4, count=200, shape=(8, 8, 1), seed=0, shares=None):
    """Well-separated classes: each is a fixed pattern plus noise."""
    rng = np.random.default_rng(seed)
    patterns = rng.random((classes, *shape))

    def draw(size):
        labels = rng.choice(classes, size, p=shares)
        inputs = patterns[labels] + 0.15 * rng.standard_normal((size, *shape))
        return inputs.astype(np.float32), labels

    return Dataset("blobs", *draw(count), *draw(97), classes, {0: 1})


def make_spec(method="ce", settings=None, noise=("sym", 0.3), seed=0, **changes):
    fields = {"trusted": 20, "subset": None, "precision": "fp32", "execution": "eager"}
    fields |= {name: changes.pop(name) for name in list(changes) if name in fields}
    recipe = Recipe(**{"backbone": "mlp", "epochs": 3, "batch_size": 32} | changes)
    return RunSpec(
        dataset="blobs",
        data_fingerprint="0",
        noise=Noise(*noise),
        recipe_name="tiny",
        recipe=recipe,
        method=method,
        method_code="0",
        settings=settings or {},
        seed=seed,
        **fields,
    )


def make_run(method="ce", settings=None, dataset=None, device="cpu", **changes):
    spec = make_spec(method, settings, **changes)
    return set_up(spec, METHODS[method], dataset or blobs(), torch.device(device))


def weights(module):
    return torch.cat([each.detach().flatten() for each in module.parameters()])


def trained(*args, executor=None, **kwargs):
    """The scores of each epoch, and the final weights of all the method's networks."""
    run = make_run(*args, **kwargs)
    return list(train(run, executor)), weights(run.task.modules)


def make_record(method="ce", test_acc=(50, 60), val_acc=None, fields=None, **changes):
    spec = make_spec(method, **{"epochs": len(test_acc), "trusted": 0} | changes)
    stored = {
        "run_id": spec.run_id,
        "status": "ok",
        "spec": spec.as_dict(),
        "changed_settings": spec.settings,
        "changed_recipe": {},
        "privileges": [],
        "environment": {"device": "cpu", "torch": "2"},
        "seconds": 1.0,
        "curves": {
            "loss": [1.0] * len(test_acc),
            "test_acc": test_acc,
            "val_acc": val_acc or test_acc,
            "memorised": [10.0] * len(test_acc),
        },
    }
    return Record(**stored | (fields or {}))
