"""Choosing a camera from `--camera`."""

from pathlib import Path

from postern_door.cameras.camera import Camera
from postern_door.cameras.folder import Folder
from postern_door.cameras.snapshots import Snapshots
from postern_door.cameras.video import Video
from postern_door.faults import SetupError


def choose_camera(source: str, timeout: float, certificate: Path | None = None) -> Camera:
    if source.lower().startswith(("http://", "https://")):
        return Snapshots(source, timeout, certificate)
    if Path(source).is_dir():
        return Folder(Path(source), timeout)
    if not (source.isdecimal() or "://" in source or Path(source).exists()):
        raise SetupError(f"'{source}' is not a camera's number, a URL, a device or a folder.")
    return Video(source, timeout)
