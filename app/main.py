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
    admin,
    buildings,
    controllers,
    doors,
    employees,
    events,
    health,
    imports,
    rules,
    subjects,
    verify,
)
from app.api.problems import Problem, render_problem
from app.compreface.mounting import mount_compreface
from app.console.mounting import mount_console
from app.services.directory.settings_check import check_directory_settings
from app.services.imports.running.runner import Runner
from app.services.operations import lifecycle
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from app.settings import Settings, read_settings
from app.web.backlogs import Backlogs
from app.web.errors import handle_errors
from app.web.queues import make_queues
from app.web.throttle import Throttle

_ROUTES = (
    access,
    controllers,
    verify,
    employees,
    imports,
    doors,
    buildings,
    rules,
    events,
    subjects,
    admin,
    health,
)


def create_app(settings: Settings | None = None) -> FastAPI:
    """Migrate the database, load and warm the model, and return the ASGI application."""
    # Idle BLAS threads busy-wait, which takes cores from the other photos.
    threadpool_limits(1, "blas")
    settings = settings or read_settings()
    check_directory_settings(settings)
    engine = Engine(Store(settings))
    lifecycle.start(engine)
    app = FastAPIOffline(
        title="Postern",
        version=version("postern"),
        summary="Face verification for doors.",
        lifespan=_lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": Problem}, "503": {"model": Problem}},
    )
    app.state.store, app.state.engine = engine.store, engine
    app.state.queues = make_queues(settings.queue, engine.metrics)
    app.state.backlogs = Backlogs(app.state.queues["doors"])
    app.state.imports = Runner()
    app.state.throttle = Throttle(settings.rate_limit)
    handle_errors(app, render_problem)
    for routes in _ROUTES:
        app.include_router(routes.router)
    mount_console(app)
    if settings.compreface:
        mount_compreface(app)
    if settings.scim:
        from app.scim.mounting import mount_scim  # it needs an extra

        mount_scim(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Each queued request blocks a thread, so add that many to the pool.
    places = sum(queue.places for queue in app.state.queues.values())
    current_default_thread_limiter().total_tokens += places
    with (
        closing(app.state.store),
        closing(engine := app.state.engine),
        lifecycle.background_jobs(engine),
        closing(app.state.imports),
    ):
        yield
