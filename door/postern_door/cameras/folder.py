"""A folder into which another program drops frames."""

from functools import partial
from pathlib import Path

from postern_door.cameras.camera import MAX_BYTES, Camera, is_picture


class Folder(Camera):
    """Offers each photo added after the start, once its file has stopped growing."""

    def __init__(self, folder: Path, timeout: float) -> None:
        super().__init__(timeout, pause=0.03)
        self._folder = folder
        self._before = self._taken = self._listing()

    def _listing(self) -> set[tuple[int, int, Path]]:
        paths = (path for path in self._folder.iterdir() if not path.name.startswith("."))
        stats = ((path.stat(), path) for path in paths if path.is_file())
        return {(stat.st_mtime_ns, stat.st_size, path) for stat, path in stats}

    def work(self) -> None:
        now = self._listing()
        self._mark_alive()  # an idle folder is not a dead camera
        settled, self._before = now & self._before, now
        fresh, self._taken = settled - self._taken, settled
        for _, size, path in sorted(fresh, reverse=True):
            if size > MAX_BYTES:
                raise ValueError(f"{path.name} is over {MAX_BYTES >> 20} MB.")
            if is_picture(data := path.read_bytes()):  # recorders leave other files beside them
                self._offer(partial(bytes, data))
                return
