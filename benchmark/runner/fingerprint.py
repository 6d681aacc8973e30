"""A hash of a method's or a plugin's code, so that edited code never gets a stale result."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import dat_bench.methods
from dat_bench.errors import UsageError
from dat_bench.hashing import digest
from dat_bench.methods import Method
from dat_bench.plugins import ADDED
from dat_bench.training.pretrained import pretrained
from dat_bench.training.recipes import Recipe

# The engine's side of the contract, which `PROTOCOL` covers.
_ENGINE = {f"dat_bench.methods{name}" for name in ("", ".contract", ".registry", ".settings")}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def code_fingerprint(code: Any) -> str:
    """Covers its file, its base classes' files, and what they import from their own folders."""
    return digest(sorted(_without_prose(tree) for _, tree in _modules(code).values()), 8)


def plugin_code(kind: str, name: str) -> str:
    return code_fingerprint(ADDED[kind, name]) if (kind, name) in ADDED else ""


def backbone_code(recipe: Recipe) -> str:
    if recipe.is_pretrained:
        return pretrained(recipe.extractor).weights_digest
    return plugin_code("backbone", recipe.backbone)


def package_fingerprint() -> str:
    """Covers every line of dat-bench."""
    folders = {Path(each.__path__[0]) for each in (dat_bench, dat_bench.methods)}
    files = {file.resolve() for folder in folders for file in folder.rglob("*.py")}
    return digest(sorted(digest(each.read_text(encoding="utf-8")) for each in files))


def users_files(code: Any) -> dict[str, bytes]:
    """The files behind `code` that no install would bring, by their paths from an import root."""
    return {
        name.replace(".", "/")
        + ("/__init__.py" if path.stem == "__init__" else ".py"): path.read_bytes()
        for name, (path, _) in _modules(code).items()
        if name.partition(".")[0] not in ("dat_bench", "__main__")
        and "site-packages" not in path.parts
    }


def _modules(code: Any) -> dict[str, tuple[Path, ast.Module]]:
    bases = [base for base in getattr(code, "__mro__", ()) if issubclass(base, Method)]
    todo = [each.__module__ for each in (code, *bases)]
    found: dict[str, tuple[Path, ast.Module]] = {}
    while todo:
        name = todo.pop()
        if name in found or name in _ENGINE:
            continue
        path = _file_of(name)
        if path is None:
            raise UsageError(
                f"Define {code.__name__} in a .py file and import it, so that "
                "results can be tied to its code."
            )
        tree = ast.parse(path.read_bytes())
        found[name] = path, tree
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        todo += [each for each in _imports(tree, package) if _is_beside(each, path)]
    return found


def _file_of(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    if name not in sys.modules and "." not in name:  # Imported inside a function, perhaps.
        file = getattr(find_spec(name), "origin", None)
    path = Path(file or "")
    return path if path.suffix == ".py" and path.is_file() else None


def _is_beside(name: str, importer: Path) -> bool:
    path = _file_of(name)
    if path is None or not path.is_relative_to(importer.parent):
        return False
    # A virtual environment inside the user's folder is not the user's code.
    return "site-packages" not in path.relative_to(importer.parent).parts


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))


def _without_prose(tree: ast.Module) -> str:
    """Comments, docstrings, layout and a method's `paper_uses` do not change a result."""
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED):
            body = node.body[ast.get_docstring(node) is not None :]
            if node.body:
                node.body = [each for each in body if not _describes(each)] or [ast.Pass()]
    return ast.unparse(tree)


def _describes(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "paper_uses"
