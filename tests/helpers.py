"""Shorthands for the tests."""

from dat_bench.conformance.toys import blobs, finish, toy_run, toy_spec
from dat_bench.store.record import Record


def trained(*args, **kwargs):
    return finish(toy_run(*args, **kwargs))


def make_record(
    method="ce", test_acc=(50, 60), val_acc=None, fields=None, settings=None, **changes
):
    spec = toy_spec(
        method, settings or {}, blobs(), **{"epochs": len(test_acc), "trusted": 0} | changes
    )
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
