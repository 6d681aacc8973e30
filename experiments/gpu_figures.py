"""Measure all that needs a GPU, in parts. Repeat the command until it says that all is done.

python experiments/gpu_figures.py [--minutes 9] [--out results/gpu-figures] [--only WORD]

Each call stops within its minutes, and the next goes on from the runs' checkpoints. What each
finished command printed, and how long it took, is added to figures.md.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
# A stopped command gets this long to write its checkpoints.
GRACE_SECONDS = 25
_SPEED = "speed --backbones plain-mlp,small-cnn,cnn9,preact-resnet18 --methods ce,dat --execution"
_LIGHT = "run --datasets mnist --methods ce --noise sym:0.5 --seeds 8 --epochs 10"
_HEAVY = "run --datasets cifar10 --recipe cifar-quick --methods ce --noise clean --seeds 8"
# `{runs}` is kept between calls. `{scratch}` is not, so that a timed command starts afresh.
COMMANDS = [
    "run --config {here}/cifar-quick.toml --jobs 1 --out {runs}/quick",
    "run --datasets cifar10 --methods ce --noise clean --seeds 1 --estimate",
    "run --config {here}/cifar-order.toml --out {runs}/order",
    f"{_SPEED} eager",
    f"{_SPEED} graph",
    "speed --plugin {here}/compiled_backbones.py --execution graph"
    " --backbones compiled-cnn9,compiled-preact-resnet18",
    *(f"{_LIGHT} --jobs {jobs} --out {{scratch}}" for jobs in (1, 2, 4, 8)),
    *(f"{_HEAVY} --jobs {jobs} --out {{scratch}}" for jobs in (1, 2, 4)),
    # One seed of each cell comes before the rest of the paper's.
    *(
        f"reproduce {protocol}{seeds} --out {{runs}}/published"
        for seeds in (" --seeds 1", "")
        for protocol in ("coteaching-mnist", "cifar10n --methods ce,elr")
    ),
]


def printed_by(command, runs, seconds):
    """What the command printed, or None if it had to be stopped."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [e.format(here=HERE, runs=runs, scratch=scratch) for e in shlex.split(command)]
        arguments = [sys.executable, "-m", "dat_bench", *words]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, encoding="utf-8") as process:
            try:
                text = process.communicate(timeout=seconds)[0]
            except subprocess.TimeoutExpired:
                process.terminate()
                process.communicate()
                return None
    if process.returncode:
        sys.exit(f"{text}This failed: dat-bench {shlex.join(words)}")
    return text


def measure(commands, folder, seconds):
    """Return how many commands are left."""
    folder.mkdir(parents=True, exist_ok=True)
    file, deadline = folder / "figures.md", time.monotonic() + seconds
    file.touch()
    left = [each for each in commands if f"## {each}\n" not in file.read_text(encoding="utf-8")]
    while left:
        started = time.monotonic()
        if (text := printed_by(left[0], folder, deadline - started)) is None:
            break
        took = time.monotonic() - started
        with file.open("a", encoding="utf-8") as figures:
            figures.write(f"## {left.pop(0)}\n\n{took:.1f} s\n\n```\n{text}```\n\n")
    return len(left)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=9)
    parser.add_argument("--out", type=Path, default=Path("results/gpu-figures"))
    parser.add_argument("--only", default="", help="Only the commands that hold this word.")
    options = parser.parse_args()
    chosen = [each for each in COMMANDS if options.only in each]
    count = measure(chosen, options.out, 60 * options.minutes - GRACE_SECONDS)
    state = f"{count} of {len(chosen)} commands are left: repeat this" if count else "All is done"
    print(f"{state}. The figures are in {options.out / 'figures.md'}.")
