import hashlib
import os
import sys
import threading
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from click.testing import CliRunner
from helpers import DOCS, saved_encoder
from hypothesis import settings

from dat_bench.cli import main
from dat_bench.config.presets import RECIPES
from dat_bench.methods import METHODS
from dat_bench.plugins import load_plugins

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
if not os.environ.get("DAT_BENCH_DATA"):  # Only tests on real data may download a model.
    os.environ["HF_HUB_OFFLINE"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    if item.get_closest_marker("real_data") and not os.environ.get("DAT_BENCH_DATA"):
        pytest.skip("DAT_BENCH_DATA is not set")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch, request):
    """No test writes to the user's cache."""
    name = hashlib.sha256(request.node.nodeid.encode()).hexdigest()
    monkeypatch.setenv("DAT_BENCH_CACHE", str(tmp_path_factory.getbasetemp() / "caches" / name))


class _InThisProcess:
    def __init__(self, *_, **__):
        pass

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def shutdown(self, **_):
        pass


@pytest.fixture
def no_workers(monkeypatch):
    """Jobs run in the test's own process, which spares seconds of starting one."""
    monkeypatch.setattr("dat_bench.execution.worker_process.ProcessPoolExecutor", _InThisProcess)
    yield
    torch.set_num_threads(1)


@pytest.fixture
def short_divergence_search(monkeypatch):
    """For tests of what is done with an estimate, and not of how close it comes."""
    monkeypatch.setattr("dat_bench.training.divergence._RESTARTS", 1)
    monkeypatch.setattr("dat_bench.training.divergence._STEPS", 20)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return saved_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def own_encoder(tiny_encoder, monkeypatch):
    """The text recipes have a tiny encoder in place of the one from the hub."""
    for name in ("text", "text-fine-tune"):
        recipe = RECIPES[name].recipe.model_copy(update={"backbone": f"hf:{tiny_encoder}"})
        monkeypatch.setitem(RECIPES, name, replace(RECIPES[name], recipe=recipe))


@pytest.fixture
def own_registry(monkeypatch):
    """Methods that the test registers are gone afterwards, and so are their modules."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = dict(METHODS)
    yield
    for name in METHODS.keys() - before.keys():
        if (module := METHODS.pop(name).__module__) != "__main__":
            sys.modules.pop(module, None)


@pytest.fixture
def examples(own_registry):
    load_plugins([DOCS / "examples/contract_examples.py"])


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address at which this test's folder is served, on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Calls the command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)
