"""Downloading the liveness weights at start. A site must start even where that fails."""

import logging
import threading

from app.services.doors.doors import all_doors
from app.services.doors.liveness import missing_weights
from app.services.recognition.engine import Engine
from ml.types import ModelError
from ml.vision.liveness.mesh import FaceMesh
from ml.vision.liveness.texture import TextureCheck

_log = logging.getLogger("postern")


def install_liveness(engine: Engine) -> None:
    """A site with doors does not wait for it. One without does, so that its first door has it."""
    if engine.face_mesh and engine.texture:
        return
    if not engine.store.settings.download_liveness:
        _warn(engine)
    elif all_doors(engine.store):
        threading.Thread(target=_download, args=[engine], name="liveness", daemon=True).start()
    else:
        _download(engine)


def _download(engine: Engine) -> None:
    folder = engine.store.settings.model_dir
    for name, network in (("face_mesh", FaceMesh), ("texture", TextureCheck)):
        try:
            setattr(engine, name, getattr(engine, name) or network.load(folder))
        except ModelError as error:
            _log.warning("%s", error)
    _warn(engine)


def _warn(engine: Engine) -> None:
    for warning in missing_weights(engine.store):
        _log.warning("%s", warning)
