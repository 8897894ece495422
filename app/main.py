"""The application factory."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from app.api import access, doors, employees, events, health
from app.api.problems import Problem, handle_problems
from app.services import lifecycle
from app.services.site import Site
from app.settings import Settings, read_settings

_CHORE_SECONDS = 30


def create_app(settings: Settings | None = None) -> FastAPI:
    """Migrate the database, load and warm the model, and return the ASGI application."""
    # BLAS threads would spin on the cores that other photos need.
    threadpool_limits(1, "blas")
    site = Site(settings or read_settings())
    lifecycle.start(site)
    app = FastAPIOffline(
        title="Postern",
        version=version("postern"),
        summary="Face verification for doors.",
        lifespan=_lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": Problem}, "503": {"model": Problem}},
    )
    app.state.site, app.state.waiting = site, 0
    handle_problems(app)
    for routes in (access, employees, doors, events, health):
        app.include_router(routes.router)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    chores = asyncio.create_task(_do_chores(app.state.site))
    yield
    chores.cancel()
    app.state.site.close()


async def _do_chores(site: Site) -> None:
    while True:
        await asyncio.sleep(_CHORE_SECONDS)
        try:
            await asyncio.to_thread(lifecycle.forget_expired, site)
        except Exception:
            logging.getLogger("postern").exception("Could not delete expired rows.")
