"""Finding image files: in class folders, or at the paths that a table gives."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...utils.errors import UsageError
from ..collection import Collection, as_text, check_count, short_list

# Some of these Pillow cannot read. They are then named as unreadable, not passed over.
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".avif", ".ppm", ".pgm", ".pbm", ".jp2", ".heic", ".heif", ".jxl", ".dcm"),
)
IMAGE_SUFFIX = f"(?:{'|'.join(map(re.escape, _SUFFIXES))})"
_PARTS = {"train": "train|training", "test": "test|testing", "val": "val|valid|validation|dev|eval"}
_AFTER_A_PART = r"[-_ ]?(set|data|dataset|split|list|labels|images?|imgs|\d{4}|\d+-of-\d+(-\w+)?)"
_FOLD = r"(fold|batch|split|part|set|shard)[-_ ]?(\d+|[a-z])"
_SEARCH_DEPTH = 3
_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def is_image(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def part_named(name: str) -> str:
    """`train`, `test`, `val` or `fold` for a name such as Training or seg_test, else nothing."""
    for part, words in _PARTS.items():
        if re.fullmatch(rf"(.+[-_ ])?({words})({_AFTER_A_PART})?", name.lower()):
            return part
    return "fold" if re.fullmatch(_FOLD, name.lower()) else ""


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's contents, without the files that operating systems leave behind."""
    with os.scandir(folder) as found:
        kept = (
            e for e in found if not e.name.startswith(".") and e.name.lower() not in _SYSTEM_FILES
        )
        return sorted(kept, key=lambda each: each.name)


def _files(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    real = os.path.realpath(folder)
    for entry in entries(folder) if real not in above else ():  # A link may lead back up.
        yield from _files(entry.path, (*above, real)) if entry.is_dir() else [entry.path]


def folder_collection(folder: Path, labelled: bool) -> Collection:
    """Each subfolder is a class, however deep its images lie."""
    paths: list[str] = []
    labels: list[str] = []
    others: list[str] = []
    left_out = []
    for entry in entries(folder):
        before = len(paths)
        for path in _files(entry.path) if entry.is_dir() else [entry.path]:
            (paths if is_image(path) else others).append(path)
            check_count(str(folder), len(paths) + len(others))
        if entry.is_dir() and len(paths) == before:
            left_out.append(f"{entry.path} (it holds no image, so it is no class)")
        labels += [entry.name if entry.is_dir() else ""] * (len(paths) - before)
    if others:
        left_out.append(f"{short_list(others, 3)} (not images)")
    if labelled and "" in labels:
        raise UsageError(
            f"{paths[labels.index('')]} lies in no class folder, so it has no label. Move it into "
            "one, or name a CSV file of paths and labels."
        )
    if not paths:
        raise UsageError(f"{folder} holds no images. For a table, name its file.")
    files = [os.path.abspath(each) for each in paths]  # noqa: PTH100 - pathlib is slow in bulk
    named = None if "" in labels else as_text(labels)
    return Collection(str(folder), files, named, None, paths.__getitem__, paths, left_out=left_out)


def locate(given: list[str], folder: Path, where: Callable[[int], str]) -> list[str]:
    """Absolute paths, for paths that are relative to `folder` or were written on Windows."""

    @cache
    def directory(written: str) -> str:
        place = (folder / Path(written).expanduser()).absolute()
        if not re.match(r"[A-Za-z]:/|//", written) or place.is_dir():
            return str(place)
        # It names another machine's drive. The longest end of it that exists here is meant.
        parts = written.split("/")
        ends = (folder.joinpath(*parts[cut:]).absolute() for cut in range(1, len(parts) + 1))
        return str(next(each for each in ends if each.is_dir()))

    files = []
    for position, path in enumerate(given):
        written, slash, name = path.strip().replace("\\", "/").rpartition("/")
        if not name:
            raise UsageError(f"{where(position)}: the path of the image is empty.")
        files.append(f"{directory(written + slash)}/{name}")
    return files


def search(given: list[str], table: Path, where: Callable[[int], str]) -> list[str] | None:
    """The images below a table's folder that these names end in, with or without their suffix.

    None unless most of them are found.
    """
    names = [each.strip().replace("\\", "/").removeprefix("./").split("/") for each in given]
    lengths, below = {len(each) for each in names}, table.parent.absolute()

    def key(parts: Sequence[str]) -> str:
        # A spreadsheet drops the zeros of 000123.
        return "/".join([*parts[:-1], parts[-1].lstrip("0")])

    index: dict[str, list[tuple[str, ...]]] = {}
    for parts in _images_below(str(below), _SEARCH_DEPTH):
        for last in (parts[-1], parts[-1].rpartition(".")[0]):
            for length in (each for each in lengths if each <= len(parts)):
                index.setdefault(key([*parts[-length:-1], last]), []).append(parts)
    matches = [index.get(key(each), []) for each in names]
    if 2 * sum(map(bool, matches)) <= len(matches):
        return None
    files, part = [], part_named(table.name.partition(".")[0])
    for position, found in enumerate(matches):
        if found[1:] and part:  # train.csv lists the images of train/, not those of test/.
            found = [each for each in found if part in map(part_named, each[:-1])] or found
        if len(found) != 1:
            paths = " and ".join("/".join(each) for each in found[:2])
            fault = f"may be {paths}. Write its path" if found else f"is no image below {below}"
            raise UsageError(f"{where(position)}: {given[position]!r} {fault}.")
        files.append("/".join([str(below), *found[0]]))
    return files


def _images_below(folder: str, depth: int) -> Iterator[tuple[str, ...]]:
    with suppress(OSError):
        for entry in entries(folder):
            if is_image(entry.name):
                yield (entry.name,)
            elif depth and entry.is_dir():
                yield from ((entry.name, *each) for each in _images_below(entry.path, depth - 1))
