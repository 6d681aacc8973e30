"""A hash of a method's or a plugin's code, so that edited code never gets a stale result."""

import ast
from pathlib import Path
from typing import Any

from .. import methods
from ..config.recipe import Recipe
from ..networks.pretrained import pretrained
from ..plugins import ADDED
from ..utils.hashing import digest
from .notebooks import live_code
from .source_files import is_installed, source_files

# Raise this when the engine comes to treat plugins' methods otherwise, and built-in ones not.
_CONTRACT = "contract 2"
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def code_fingerprint(code: Any) -> str:
    """Covers all of its `source_files`. A helper counts under its name, as it is imported by it."""
    files = source_files(code)
    texts = [] if code.__module__ in files else [digest(live_code(code))]
    texts += [
        name * (name != code.__module__ and not name.startswith("dat_bench."))
        + _without_prose(path)
        for name, path in files.items()
    ]
    is_a_plugins = isinstance(code, type) and not code.__module__.startswith("dat_bench.")
    return digest(sorted(texts) + [_CONTRACT] * is_a_plugins, 8)


def plugin_code(kind: str, name: str) -> str:
    return code_fingerprint(ADDED[kind, name]) if (kind, name) in ADDED else ""


def backbone_code(recipe: Recipe) -> str:
    if recipe.is_pretrained:
        return pretrained(recipe.extractor).weights_digest
    return plugin_code("backbone", recipe.backbone)


def package_fingerprint() -> str:
    """Covers every line of dat-bench."""
    # In an editable install, the methods lie outside the package's folder.
    folders = {Path(__file__).parents[1], Path(methods.__path__[0])}
    files = {file.resolve() for folder in folders for file in folder.rglob("*.py")}
    return digest(sorted(digest(each.read_text(encoding="utf-8")) for each in files))


def users_files(code: Any) -> dict[str, bytes]:
    """The files behind `code` that no install would bring, by their paths from an import root."""
    return {
        name.replace(".", "/")
        + ("/__init__.py" if path.stem == "__init__" else ".py"): path.read_bytes()
        for name, path in source_files(code).items()
        if name.partition(".")[0] not in ("dat_bench", "__main__") and not is_installed(name)
    }


def _without_prose(path: Path) -> str:
    """Comments, docstrings, layout, `paper_uses` and `passes` do not change a result."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # In a helper that is imported late, if at all.
        return str(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED):
            body = node.body[ast.get_docstring(node) is not None :]
            if node.body:
                node.body = [each for each in body if not _describes(each)] or [ast.Pass()]
    return ast.unparse(tree)


def _describes(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) in (
        "paper_uses",
        "passes",
    )
