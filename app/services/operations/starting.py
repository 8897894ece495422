"""Getting a site ready to answer its doors."""

import logging
import sys

from app.policy.roles import HOST
from app.services.auth.keys import ensure_admin_key
from app.services.operations.liveness_weights import install_liveness
from app.services.recognition.engine import Engine

_log = logging.getLogger("postern")


def start(engine: Engine) -> None:
    if engine.store.settings.model:  # otherwise a start is spared this import
        from app.services.operations.model_switch import follow_settings

        follow_settings(engine)
    model = engine.refresh().model
    _log.info("Serving model %s.", model.id)
    if generated := ensure_admin_key(engine.store, HOST):
        _log.info("The admin key is in %s.", engine.store.settings.admin_key_file)
        if sys.stdout.isatty():  # never into a log
            print(f"Admin key: {generated}", flush=True)
    install_liveness(engine)
