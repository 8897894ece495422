"""`postern serve`"""

import logging
from typing import Annotated

from typer import Option

from app.cli.common import ModelName, model_path
from app.settings import read_settings


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    model: ModelName = None,
) -> None:
    """Migrate, load the model, warm up, and answer doors."""
    import uvicorn

    from app.main import create_app

    logging.basicConfig(format="%(levelname)-9s %(message)s")
    logging.getLogger("postern").setLevel(logging.INFO)
    settings = read_settings()
    if model:
        settings = settings.model_copy(update={"model": model_path(model)})
    # The audit log records requests, and an access log would keep ids past an erasure.
    # A live stream never ends by itself, so shutting down waits only so long.
    app = create_app(settings)
    uvicorn.run(app, host=host, port=port, access_log=False, timeout_graceful_shutdown=5)
