"""A saved model as an ONNX file, which runs with no dat-bench."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ..models import onnx_text_inputs
from ..models.file import read_model
from ..models.onnx_graph import onnx_graph
from ..networks import ngram_counts
from ..plugins import load_plugins
from ..utils.errors import UsageError, one_line
from ..utils.outputs import Output

# An ONNX file is one Protocol Buffers message.
_MOST_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    # Each input's name, with its type and shape.
    inputs: dict[str, str]


def export(model: str | Path, out: str | Path, *, plugins: Iterable[str | Path] = ()) -> Exported:
    """For text, a script that turns texts into the inputs is written beside `out`."""
    if missing := " ".join(each for each in ("onnx", "onnxscript") if find_spec(each) is None):
        raise UsageError(f"export needs {missing}: pip install {missing}")
    from onnx import helper

    load_plugins(plugins)
    about, tensors = read_model(Path(model).expanduser())
    if sum(4 * each.numel() for each in tensors.values()) > _MOST_BYTES:
        raise UsageError(f"{model} has over 2 GB of weights, which is the limit of an ONNX file.")
    output = Output(Path(out).expanduser()).check([model])
    name = re.sub(r"\W", "_", output.path.stem)
    scripts = (
        [Output(output.path.with_name(f"{name}_inputs.py")).check()]
        if about.preprocessing.texts
        else []
    )
    try:
        graph = onnx_graph(about, tensors)
    except RuntimeError as error:  # A plugin's or a hub's network may use what ONNX lacks.
        raise UsageError(
            f"{model} cannot be exported: {one_line(error.__cause__ or error)[:300]}"
        ) from error
    output.write(graph.SerializeToString())
    for each in scripts:
        each.write(_script())
    inputs = {}
    for each_input in graph.graph.input:
        kind = each_input.type.tensor_type
        sides = ", ".join(str(side.dim_value or "any") for side in kind.shape.dim)
        inputs[each_input.name] = f"{helper.tensor_dtype_to_np_dtype(kind.elem_type)} ({sides})"
    return Exported([each.path for each in (output, *scripts)], inputs)


def _script() -> str:
    """The two files as one, so that texts are counted by the code that counted them in training."""
    counting = inspect.getsource(ngram_counts).partition("\n\n")[2]
    return re.sub(r"from \.\.networks.*\n", lambda _: counting, inspect.getsource(onnx_text_inputs))
