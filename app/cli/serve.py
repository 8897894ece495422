"""Commands that work on the site's own database: `serve` and `model use`."""

import logging
from contextlib import closing
from typing import Annotated

import typer
from typer import Argument, Option

from app.cli.common import ModelName, model_path
from app.settings import read_settings
from ml.types import InputError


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
    uvicorn.run(create_app(settings), host=host, port=port, access_log=False)


def use(file: Annotated[str, Argument(help="A model file, or 'shipped'.")]) -> None:
    """Embed everyone again from their stored crops, then switch. The server may stay up."""
    from app.services.site import Site
    from app.services.switching import use_model

    settings, path = read_settings(), model_path(file)
    if settings.model and settings.model.resolve() != path.resolve():
        raise InputError(f"POSTERN_MODEL would switch back to {settings.model} at the next start.")
    if not (settings.database_url or settings.database_file.exists()):
        raise InputError(
            f"{settings.data_dir} holds no site. Set POSTERN_DATA_DIR as the server has."
        )
    with closing(Site(settings)) as site:
        typer.echo(f"The site now uses model {use_model(site, path)}.")
