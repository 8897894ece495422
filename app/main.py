"""The application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from app.api import (
    access,
    administration,
    doors,
    employees,
    events,
    health,
    imports,
    rules,
    subjects,
)
from app.api.problems import Problem, handle_problems
from app.api.queues import make_queues
from app.compreface.mounting import mount_compreface
from app.console.mounting import mount_console
from app.services import lifecycle
from app.services.site import Site
from app.services.throttle import Throttle
from app.settings import Settings, read_settings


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
    app.state.site, app.state.queues = site, make_queues(site)
    app.state.throttle = Throttle(site.settings.rate_limit)
    handle_problems(app)
    for routes in (
        access,
        employees,
        imports,
        doors,
        rules,
        events,
        subjects,
        administration,
        health,
    ):
        app.include_router(routes.router)
    mount_console(app)
    if site.settings.compreface:
        mount_compreface(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Each queued request waits on a thread, and must leave the usual number for the rest.
    current_default_thread_limiter().total_tokens += sum(
        queue.places for queue in app.state.queues.values()
    )
    with closing(app.state.site), lifecycle.chores(app.state.site):
        yield
