"""A saved model as one ONNX graph, with as much of its preprocessing as ONNX can hold."""

import json
import logging
import warnings
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data.tables.cells import GAPS
from ..data.tables.encoding import Feature
from ..networks.text_models import CHARACTERS_PER_TOKEN, TextArchitecture
from ..training.frozen_features import column_weight
from .file import Description
from .model import Model

_OPSET, _ML_OPSET = 18, 2


class _Table(nn.Module):
    """As `encoding.encode`, from numbers with NaN for gaps and from the categories' codes."""

    def __init__(self, features: list[Feature]) -> None:
        super().__init__()
        self.numeric = [each for each in features if each.levels is None]
        self.categorical = [each for each in features if each.levels is not None]
        scales = [(each.mean, each.deviation, each.reach or torch.inf) for each in self.numeric]
        self.mean, self.deviation, self.reach = (
            torch.tensor(scales, dtype=torch.double).view(-1, 3).T
        )
        # The graph gives all numbers, all gaps and then all levels. This sorts them as stored.
        order, level = [], 2 * len(self.numeric)
        for each in features:
            if each.levels is None:
                at = self.numeric.index(each)
                order += [at, at + len(self.numeric)][: each.width]
            else:
                order += range(level, level + each.width)
                level += each.width
        self.order = torch.tensor(order)

    def forward(self, numbers: Tensor | None, codes: Tensor | None) -> Tensor:
        parts = []
        if numbers is not None:
            scaled = ((numbers - self.mean) / self.deviation).clamp(-self.reach, self.reach).float()
            gaps = numbers.isnan()
            parts += [torch.where(gaps, 0, scaled), gaps.float()]
        if codes is not None:
            levels = (torch.arange(each.width) for each in self.categorical)
            parts += [(codes[:, at, None] == each).float() for at, each in enumerate(levels)]
        return torch.cat(parts, 1)[:, self.order]


class _Whole(nn.Module):
    """The inputs that `examples` names, in that order, to probabilities."""

    def __init__(self, about: Description, model: Model) -> None:
        super().__init__()
        self.table = _Table(about.preprocessing.features) if about.preprocessing.features else None
        self.frozen, self.classifier = nn.ModuleDict(model.frozen), model.classifier
        self._scaling, self.examples = model.scaling, _examples(about, model, self.table)

    def forward(self, *given: Tensor) -> Tensor:
        inputs = dict(zip(self.examples, given, strict=True))
        frozen: Any = self.frozen
        parts = []
        if "images" in inputs:
            parts.append(inputs["images"])
            if "extractor" in frozen:
                pixels = parts[0].float() / (255 if parts[0].dtype == torch.uint8 else 1)
                parts[0] = frozen.extractor(pixels.movedim(-1, 1))
        if "encoder" in frozen:
            parts.append(F.normalize(frozen.encoder.body(frozen.encoder.words(inputs["tokens"]))))
        elif "words" in frozen:
            parts.append(inputs["tokens"].float())
        if "ngrams" in frozen:
            parts.append(frozen.ngrams.of_dense(inputs["ngrams"]))
        if self.table:
            columns = self.table(inputs.get("numbers"), inputs.get("codes"))
            is_beside_features = "encoder" in frozen or "ngrams" in frozen
            parts.append(columns * (column_weight(columns.shape[1]) if is_beside_features else 1))
        stored = torch.cat(parts, 1) if parts[1:] else parts[0]
        return self.classifier(self._scaling(stored).movedim(-1, 1)).softmax(1)


def _examples(about: Description, model: Model, table: _Table | None) -> dict[str, Tensor]:
    found = {}
    if resizing := about.preprocessing.resizing:
        shape = 2, resizing.height, resizing.width, resizing.channels
        found["images"] = torch.zeros(shape, dtype=getattr(torch, about.preprocessing.dtype))
    if isinstance(about.architecture, TextArchitecture):
        found["tokens"] = torch.ones(2, 5, dtype=torch.int64)
    if about.ngrams:
        found["ngrams"] = torch.zeros(2, len(model.frozen["ngrams"].buckets))
    if table and table.numeric:
        found["numbers"] = torch.zeros(2, len(table.numeric), dtype=torch.double)
    if table and table.categorical:
        found["codes"] = torch.zeros(2, len(table.categorical), dtype=torch.int64)
    return found


def onnx_graph(about: Description, tensors: dict[str, Tensor]) -> Any:
    """An `onnx.ModelProto`, in float32, whose one output is `probabilities`."""
    model = Model(about, tensors, torch.device("cpu"), "fp32")
    whole = _Whole(about, model).to(memory_format=torch.contiguous_format).eval()
    free = torch.export.Dim.DYNAMIC
    shapes = tuple({0: free, 1: free} if name == "tokens" else {0: free} for name in whole.examples)
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            exported: Any = torch.onnx.export(
                whole,
                (*whole.examples.values(),),
                input_names=[*whole.examples],
                output_names=["probabilities"],
                dynamic_shapes=(shapes,),
                opset_version=_OPSET,
                verbose=False,
            )
    finally:
        log.setLevel(level)
    graph = exported.model_proto
    for node in graph.graph.node:  # They would hold the paths of this machine's source files.
        del node.metadata_props[:]
    if whole.table and whole.table.categorical:
        _take_categories_as_text(graph, whole.table.categorical)
    for key, value in _metadata(about, model, whole.table).items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    return graph


def _take_categories_as_text(graph: Any, features: list[Feature]) -> None:
    """The input `codes` becomes the result of new nodes, which read the input `categories`."""
    from onnx import TensorProto, helper

    nodes = []
    for at, feature in enumerate(features):
        codes: dict[str, int] = {}
        for code, level in enumerate(feature.levels or ()):
            for text in GAPS if level == "" else [level]:
                forms = (
                    text,
                    text.upper(),
                    text.title(),
                    text.capitalize(),
                    "NaN" * (text == "nan") or text,
                )
                codes |= dict.fromkeys(forms, code)
        encoder: dict[str, Any] = {
            "keys_strings": [*codes],
            "values_int64s": [*codes.values()],
            "default_int64": -1,
        }
        nodes += [
            helper.make_node("Constant", [], [f"place {at}"], value_ints=[at]),
            helper.make_node("Gather", ["categories", f"place {at}"], [f"category {at}"], axis=1),
            helper.make_node(
                "LabelEncoder", [f"category {at}"], [f"code {at}"], domain="ai.onnx.ml", **encoder
            ),
        ]
    nodes.append(
        helper.make_node("Concat", [f"code {at}" for at in range(len(features))], ["codes"], axis=1)
    )
    nodes += graph.graph.node
    del graph.graph.node[:]
    graph.graph.node.extend(nodes)
    [given] = (each for each in graph.graph.input if each.name == "codes")
    given.name, given.type.tensor_type.elem_type = "categories", TensorProto.STRING
    graph.opset_import.append(helper.make_opsetid("ai.onnx.ml", _ML_OPSET))


def _metadata(about: Description, model: Model, table: _Table | None) -> dict[str, Any]:
    found: dict[str, Any] = {"classes": about.classes}
    if table:
        found["numbers"] = [each.column for each in table.numeric]
        found["categories"] = [each.column for each in table.categorical]
    if resizing := about.preprocessing.resizing:
        found["resizing"] = {"crop": resizing.crop, "filter": resizing.filter}
    if about.preprocessing.texts:
        found["texts"] = about.preprocessing.texts
    if isinstance(architecture := about.architecture, TextArchitecture):
        limits = {
            "tokens": architecture.limit,
            "characters": CHARACTERS_PER_TOKEN * architecture.limit,
        }
        found |= {"tokenizer": architecture.tokenizer, "limits": limits}
    if about.ngrams:
        found["buckets"] = model.frozen["ngrams"].buckets.tolist()
    return found
