"""Write 10,000 synthetic runs, time `report` on them, and time clicks on its page.

python experiments/report_speed.py FOLDER
"""

import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from dat_bench.conformance.toys import blobs, toy_noise, toy_spec
from dat_bench.results.folder import ResultsFolder
from dat_bench.training.train_run import new_record

DATASETS, METHODS, SEEDS, EPOCHS = 10, 40, 5, 200
NOISES = ["clean", "sym:0.2", "sym:0.5", "sym:0.8", "pair:0.4"]
# From a control's change until the browser has painted the new tables.
CLICK = """([id, value]) => new Promise((done) => {
    const [control, started] = [document.getElementById(id), performance.now()];
    control.value = value;
    control.dispatchEvent(new Event(value === null ? "click" : "change"));
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
})"""


def write_runs(folder):
    folder.create()
    rng, data = np.random.default_rng(0), blobs()
    for noise, seed in product(NOISES, range(SEEDS)):
        spec = toy_spec("ce", {}, data, toy_noise(data, noise), epochs=EPOCHS, seed=seed, trusted=0)
        for dataset, method in product(range(DATASETS), range(METHODS)):
            record = new_record(spec, data)
            record.run_id += f"-{dataset}-{method}"
            record.spec.dataset, record.spec.data_fingerprint = f"set-{dataset}", str(dataset)
            record.spec.method = f"method-{method}" if method else "ce"
            rising = (60 + method / 2 - 30 * spec.rate) * (
                1 - np.exp(-np.arange(1, EPOCHS + 1) / 20)
            )
            for name in ("loss", "test_acc", "val_acc", "balanced_acc", "memorised"):
                record.curves[name] = (rising + rng.normal(size=EPOCHS)).round(4).tolist()
            record.status, record.seconds = "ok", 10 + method
            record.detection = {"auroc": 80 + rng.random(), "ap": 70 + rng.random()}
            folder.save(record)


place = Path(sys.argv[1]).absolute()
if not (place / "results").exists():
    write_runs(ResultsFolder(place / "results"))
started = time.perf_counter()
subprocess.run(
    [sys.executable, "-m", "dat_bench", "report"], cwd=place, check=True, capture_output=True
)
page = place / "reports/index.html"
print(f"report: {time.perf_counter() - started:.1f} s; page: {page.stat().st_size / 1e6:.1f} MB")
with sync_playwright() as playwright:
    opened = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    opened.goto(page.as_uri())
    clicks = [("rule", "validation"), ("noise", "sym 0.5"), ("noise", ""), ("dataset", "set-3")]
    for click in [*clicks, ("top", None), ("every", None), ("dataset", "")]:
        opened.wait_for_timeout(1000)
        print(*click, f"{opened.evaluate(CLICK, click):.0f} ms")
