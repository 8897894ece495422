"""A folder per person, and the faces in it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath
from typing import TypeVar

from ml.progress import track
from ml.types import InputError, PhotoError

T = TypeVar("T")

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_NOT_PHOTOS = {".txt", ".csv", ".json", ".md", ".xml", ".xmp", ".aae", ".xlsx", ".zip"}


def list_people(
    folder: Path, people_file: Path | None = None, max_photos: int | None = None
) -> dict[str, list[Path]]:
    """Each person's photos, with people and photos in name order."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    people = {path.name: path for path in _entries(folder) if path.is_dir()}
    if people_file:
        wanted = _read_names(people_file, set(people))
        people = {name: path for name, path in people.items() if name in wanted}
    photos = {name: list_photos(path)[:max_photos] for name, path in people.items()}
    if not any(photos.values()):
        raise InputError(f"{folder} holds no photos. It needs one folder of photos per person.")
    return {name: paths for name, paths in photos.items() if paths}


def list_photos(folder: Path) -> list[Path]:
    return [p for p in _entries(folder) if p.is_file() and is_photo_name(PurePath(p.name))]


def is_photo_name(relative: PurePath) -> bool:
    return relative.suffix.lower() not in _NOT_PHOTOS and not any(map(_is_clutter, relative.parts))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _is_clutter(path.name))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read_names(path: Path, folders: set[str]) -> set[str]:
    """A name a line. LFW's lists add a count after each name, and start with a total."""
    names = set()
    lines = [(n, line.strip()) for n, line in enumerate(read_text(path).splitlines(), start=1)]
    for position, (number, line) in enumerate(pair for pair in lines if pair[1].strip(",;")):
        name = line if line in folders else line.rstrip("0123456789").rstrip(" \t,;").strip('"')
        if name in folders:
            names.add(name)
        elif name or position:
            raise InputError(
                f"{path}, line {number}: no person's folder is named '{name or line}'."
            )
    return names


def map_photos(
    work: Callable[[Path], T], paths: Sequence[Path], title: str, threads: int
) -> Iterator[T | PhotoError]:
    """`work` on each photo, in order, with progress. A photo that fails yields its error."""

    def attempt(path: Path) -> T | PhotoError:
        try:
            return work(path)
        except PhotoError as error:
            return PhotoError(error.code, str(error))  # without the frames, which hold the pixels
        except OSError as error:
            return PhotoError("unreadable", error.strerror or "the file cannot be read")

    pool = ThreadPoolExecutor(threads)
    try:
        yield from track(pool.map(attempt, paths), title, len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
