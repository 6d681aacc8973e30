"""The source files that a method or a plugin rests on, found without running any of them."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from ..methods import Method
from .notebooks import values_used

# The engine's side of the contract, which `PROTOCOL` covers.
_ENGINE = {f"dat_bench.methods{name}" for name in ("", ".contract", ".registry", ".settings")}


def source_files(code: Any) -> dict[str, Path]:
    """The files of `code` and its base classes, and all that they import but libraries."""
    bases = [base for base in getattr(code, "__mro__", ()) if issubclass(base, Method)]
    found: dict[str, Path] = {}
    for name in {each.__module__ for each in (code, *bases)} - _ENGINE:
        if path := _file_of(name):
            found[name] = path
    own = {name.partition(".")[0] for name in found}
    if code.__module__ not in found:  # A notebook has no file, but what it has imported may.
        used = {
            getattr(e, "__module__", None) or getattr(e, "__name__", "") for e in values_used(code)
        }
        found |= {name: path for name in used - _ENGINE if (path := _counted_file(name, own))}
    todo = [*found]
    for importer in todo:
        for name in {*_imports(importer, found[importer])} - found.keys() - _ENGINE:
            if path := _counted_file(name, own):
                found[name] = path
                todo.append(name)
    return found


def _counted_file(module: str, own: set[str]) -> Path | None:
    """The packages `own` count even if they are installed."""
    top = module.partition(".")[0]
    if (
        not top
        or top in sys.stdlib_module_names
        or (top == "dat_bench" and ".methods." not in module)
    ):
        return None
    path = _file_of(module)
    return path if path and (top in {*own, "dat_bench"} or not is_installed(module)) else None


def is_installed(module: str) -> bool:
    """Whether it is an installed library. The user's own code and editable installs are not."""
    path = _file_of(module) or Path()
    root = path.parents[module.count(".") + (path.stem == "__init__")]
    return root == Path(sysconfig.get_path("stdlib")) or _holds_libraries(root)


@cache
def _holds_libraries(folder: Path) -> bool:
    return folder.name.endswith("-packages") or any(folder.glob("*.dist-info/RECORD"))


def _file_of(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None) or _locate(name)[0]
    path = Path(file or "").absolute()
    return path if path.suffix == ".py" and path.is_file() else None


def _locate(name: str) -> tuple[str | None, list[str]]:
    """A module's file and a package's folders. `find_spec` would import the packages above it."""
    package, _, last = name.rpartition(".")
    if name in sys.modules:
        return None, list(getattr(sys.modules[name], "__dict__", {}).get("__path__", ()))
    spec = PathFinder.find_spec(last, _locate(package)[1]) if package else find_spec(name)
    return (spec.origin, list(spec.submodule_search_locations or ())) if spec else (None, [])


def _imports(module: str, path: Path) -> Iterator[str]:
    """The modules that a file imports, and the packages above them, which are run too."""
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    names = [module]
    with suppress(SyntaxError):  # The run that imports it will say so.
        for node in ast.walk(ast.parse(path.read_bytes())):
            with suppress(ImportError):
                names += _imported_by(node, package)
    for parts in (name.split(".") for name in names):
        if all(parts):
            yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _imported_by(node: ast.AST, package: str) -> list[str]:
    match node:
        case ast.Import(names):
            return [each.name for each in names]
        case ast.ImportFrom(module, names, level):
            source = resolve_name("." * level + (module or ""), package)
            return [f"{source}.{each.name}" for each in names]
        case ast.Call(function, [ast.Constant(str(name)), *_]):
            if ast.unparse(function).endswith(("import_module", "__import__")):
                return [resolve_name(name, package)]
    return []
