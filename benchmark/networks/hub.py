"""Models of the Hugging Face hub or of a folder like it. None of their own code is ever run."""

import json
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..utils.errors import UsageError

_NOT_ARCHITECTURE = ("auto_map", "architectures", "id2label", "label2id", "transformers_version")


def imported(package: str) -> Any:
    if find_spec(package) is None:
        raise UsageError(f"This pretrained model needs {package}: pip install {package}")
    module = import_module(package)
    if package == "transformers":  # It would list the unused weights of every classifier.
        module.logging.set_verbosity_error()
        module.logging.disable_progress_bar()
    return module


def load(auto_class: str, name: str, files: tuple[str, ...], **options: Any) -> Any:
    """A model, tokenizer or image processor. The hub is not asked if one of its `files` is here."""
    read = getattr(imported("transformers"), auto_class).from_pretrained
    is_here = any(isinstance(_cached(name, each), str) for each in files)
    return read(name, local_files_only=is_here, trust_remote_code=False, **options)


def load_model(name: str) -> Any:
    """The part that gives features, without a pooling layer for which it has no weights."""
    files = ("model.safetensors", "pytorch_model.bin")
    model, loading = load("AutoModel", name, files, dtype="float32", output_loading_info=True)
    if missing := [each for each in loading["missing_keys"] if not each.startswith("pooler.")]:
        raise ValueError(f"its file lacks weights, such as {sorted(missing)[0]}")
    if hasattr(model, "vision_model") and hasattr(model, "text_model"):
        model = model.vision_model
    if loading["missing_keys"] or model.main_input_name == "input_ids":
        model.pooler = None
    return model


def json_file(name: str, file: str) -> Any:
    """The contents of one of a model's files, or None if it has no such file."""
    from huggingface_hub import errors, hf_hub_download

    found = _cached(name, file)
    try:
        found = hf_hub_download(name, file) if found is None else found
    except errors.EntryNotFoundError:
        return None
    return json.loads(Path(found).read_bytes()) if isinstance(found, str) else None


def _cached(name: str, file: str) -> object:
    """The file's path, None if only the hub can tell, or else a sign that there is no such file."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return (Path(name) / file).is_file() and str(Path(name) / file)
    return try_to_load_from_cache(name, file)


def config_of(model: Any) -> dict[str, Any]:
    stored = _plain(json.loads(model.config.to_json_string(use_diff=False)))
    return stored | {"has_pooler": getattr(model, "pooler", True) is not None}


def model_from(config: dict[str, Any]) -> Any:
    """An architecture that is built into transformers, with weights still to be loaded."""
    transformers, fields = imported("transformers"), _plain(config)
    has_pooler = fields.pop("has_pooler")
    if fields["model_type"] not in transformers.CONFIG_MAPPING:
        raise UsageError(f"This transformers has no model {fields['model_type']!r}. Upgrade it.")
    built = transformers.AutoConfig.for_model(**fields)
    model = transformers.AutoModel.from_config(built, dtype="float32", trust_remote_code=False)
    if not has_pooler:
        model.pooler = None
    return model


def _plain(config: Any) -> Any:
    """Without the entries that could choose code to run, such as a kernel from the hub."""
    if not isinstance(config, dict):
        return config
    return {
        name: _plain(value)
        for name, value in config.items()
        if not (name.startswith("_") or "implementation" in name or name in _NOT_ARCHITECTURE)
    }
