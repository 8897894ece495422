"""The application factory."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from app.api.problems import Problem, render_problem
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


def create_app(settings: Settings | None = None) -> FastAPI:
    """Migrate the database, load and warm the model, and return the ASGI application."""
    # Idle BLAS threads busy-wait, which takes cores from the other photos.
    threadpool_limits(1, "blas")
    settings = settings or read_settings()
    check_directory_settings(settings)
    with ThreadPoolExecutor(1) as pool:  # routes are built while the networks compile
        building = pool.submit(_application)
        engine = Engine(Store(settings))
        lifecycle.start(engine)
    app = building.result()
    app.state.store, app.state.engine = engine.store, engine
    app.state.queues = make_queues(settings.queue, engine.metrics)
    app.state.backlogs = Backlogs(app.state.queues["doors"])
    app.state.imports = Runner()
    app.state.throttle = Throttle(settings.rate_limit)
    if settings.compreface:
        from app.compreface.mounting import mount_compreface

        mount_compreface(app)
    if settings.scim:
        from app.scim.mounting import mount_scim  # it needs an extra

        mount_scim(app)
    return app


def _application() -> FastAPI:
    from app.api.routes import ROUTERS
    from app.console.mounting import mount_console

    app = FastAPIOffline(
        title="Postern",
        version=version("postern"),
        summary="Face verification for doors.",
        lifespan=_lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": Problem}, "503": {"model": Problem}},
    )
    handle_errors(app, render_problem)
    for router in ROUTERS:
        app.include_router(router)
    mount_console(app)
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
