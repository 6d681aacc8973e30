"""Finding image files: in class folders, or at the paths that a table gives."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from dat_bench.errors import UsageError
from dat_bench.inputs.collection import Collection, as_text, check_count, some

log = logging.getLogger(__name__)

# Some of these Pillow cannot read. They are then named as unreadable, not passed over.
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".avif", ".ppm", ".pgm", ".pbm", ".jp2", ".heic", ".heif", ".jxl", ".dcm"),
)
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def is_image(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """Without what operating systems leave behind."""
    with os.scandir(folder) as found:
        kept = (e for e in found if not e.name.startswith(".") and e.name.lower() not in _LITTER)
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
    for entry in entries(folder):
        before = len(paths)
        for path in _files(entry.path) if entry.is_dir() else [entry.path]:
            (paths if is_image(path) else others).append(path)
            check_count(str(folder), len(paths) + len(others))
        if entry.is_dir() and len(paths) == before:
            log.warning("%s holds no image, so it is no class.", entry.path)
        labels += [entry.name if entry.is_dir() else ""] * (len(paths) - before)
    if others:
        log.warning("Not images, so not used: %s.", some(others, 3))
    if labelled and "" in labels:
        raise UsageError(
            f"{paths[labels.index('')]} lies in no class folder, so it has no label. Move it into "
            "one, or name a CSV file of paths and labels."
        )
    if not paths:
        raise UsageError(f"{folder} holds no images. For a table, name its file.")
    files = [os.path.abspath(each) for each in paths]  # noqa: PTH100 - pathlib is slow in bulk
    named = None if "" in labels else as_text(labels)
    return Collection(str(folder), files, named, None, paths.__getitem__, paths)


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
