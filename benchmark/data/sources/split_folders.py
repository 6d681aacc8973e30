"""The training and test parts of a folder, known by their names."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ...utils.errors import UsageError
from ..collection import short_list
from ..images.image_files import entries, is_image, part_named
from ..tables.table_files import SUFFIXES, uncompressed_name

FILE_SUFFIXES = (*SUFFIXES, ".npz")


@dataclass(frozen=True)
class FolderParts:
    train: Path
    # The first of these that has labels is the test set.
    tests: list[Path] = field(default_factory=list)
    unused: list[Path] = field(default_factory=list)


def folder_parts(folder: Path) -> FolderParts | None:
    """The training and test parts, or None for a folder of class folders. Files come first."""
    inside = [Path(each.path) for each in entries(folder)]
    files = [
        e for e in inside if uncompressed_name(e).suffix.lower() in FILE_SUFFIXES and e.is_file()
    ]
    folders = [each for each in inside if each.is_dir()]
    if _named("train", files):
        return _parts(folder, files)
    # A class may be called "train" too. It has other classes beside it, and no test part.
    if _named("train", folders) and (_named("test|val", folders) or not folders[1:]):
        return _parts(folder, folders)
    if _holds_only_folders(folder, 1) and not folders[1:] and _holds_only_folders(folders[0], 2):
        return FolderParts(folders[0])  # Archives often unpack into a folder of their own.
    for part in _named("train|test|val|fold", folders):
        if _holds_only_folders(part, 2):
            raise UsageError(
                f"{part} looks like a part of a data set, but {folder} has no training and test "
                "part that plainly go together. Name the folder that holds the class folders."
            )
    return None


def _named(kinds: str, paths: list[Path]) -> list[Path]:
    def stem(path: Path) -> str:
        return path.name if path.is_dir() else uncompressed_name(path).stem

    return [each for each in paths if re.fullmatch(kinds, part_named(stem(each)))]


def _parts(folder: Path, paths: list[Path]) -> FolderParts:
    trains = _named("train", paths)
    plain = [each for each in trains if each.name.lower().split(".")[0] in ("train", "training")]
    [train, *others] = plain or trains
    if others:
        names = short_list([each.name for each in plain or trains])
        raise UsageError(f"{folder} has several training parts: {names}. Name one of them.")
    tests = _named("test", paths) + _named("val", paths)
    return FolderParts(train, tests, [each for each in paths if each not in (train, *tests)])


def _holds_only_folders(folder: Path, fewest: int) -> bool:
    inside = entries(folder)
    return sum(e.is_dir() for e in inside) >= fewest and not any(is_image(e.name) for e in inside)
