"""The application factory.

Imports are most of a start, so each is made only when its turn comes.
"""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing
from importlib.metadata import version
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from app.services.directory.settings_check import check_directory_settings
from app.services.operations.starting import start
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from app.settings import Settings, read_settings

if TYPE_CHECKING:
    from fastapi import FastAPI


def create_app(settings: Settings | None = None, *, doors_first: bool = False) -> "FastAPI":
    """Migrate the database, load and warm the model, and return the ASGI application.

    With `doors_first` it loads the other routes once it is running, and their requests wait.
    """
    # Idle BLAS threads busy-wait, which takes cores from the other photos.
    threadpool_limits(1, "blas")
    settings = settings or read_settings()
    check_directory_settings(settings)
    with ThreadPoolExecutor(1) as pool:  # routes are built while the model and the gallery load
        building = pool.submit(_for_doors)
        engine = Engine(Store(settings))
        start(engine)
    from app.web.queues import make_queues
    from app.web.throttle import Throttle

    app = building.result()
    app.state.store, app.state.engine = engine.store, engine
    app.state.queues = make_queues(settings.queue, engine.metrics)
    app.state.throttle = Throttle(settings.rate_limit)
    if not doors_first:
        _add_other_routes(app)
        app.state.is_whole.set()
    return app


def _for_doors() -> "FastAPI":
    from fastapi_offline import FastAPIOffline

    from app.api import access, probes
    from app.api.problems import Problem, render_problem
    from app.web.doors_first import DoorsFirst
    from app.web.errors import handle_errors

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
    app.include_router(access.router)
    app.include_router(probes.router)
    app.state.is_whole = asyncio.Event()
    app.add_middleware(DoorsFirst, is_whole=app.state.is_whole)
    return app


def _add_other_routes(app: "FastAPI") -> None:
    from app.api.routes import ROUTERS
    from app.console.mounting import mount_console
    from app.services.imports.running.runner import Runner
    from app.services.subjects.faces import embed_stale_faces
    from app.web.backlogs import Backlogs

    embed_stale_faces(app.state.engine)  # a switch of model may have been cut short
    app.state.backlogs, app.state.imports = Backlogs(app.state.queues["doors"]), Runner()
    for router in ROUTERS:
        app.include_router(router)
    mount_console(app)
    if app.state.store.settings.compreface:
        from app.compreface.mounting import mount_compreface

        mount_compreface(app)
    if app.state.store.settings.scim:
        from app.scim.mounting import mount_scim  # it needs an extra

        mount_scim(app)


@asynccontextmanager
async def _lifespan(app: "FastAPI") -> AsyncIterator[None]:
    from anyio.to_thread import current_default_thread_limiter

    # Each queued request blocks a thread, so add that many to the pool.
    places = sum(queue.places for queue in app.state.queues.values())
    current_default_thread_limiter().total_tokens += places
    with closing(app.state.store), closing(app.state.engine), ExitStack() as running:
        if app.state.is_whole.is_set():
            _run_jobs(app, running)
            yield
        else:
            finishing = asyncio.create_task(_finish_starting(app, running))
            yield
            await finishing


def _run_jobs(app: "FastAPI", running: ExitStack) -> None:
    from app.services.operations.lifecycle import background_jobs

    running.enter_context(background_jobs(app.state.engine))
    running.enter_context(closing(app.state.imports))


async def _finish_starting(app: "FastAPI", running: ExitStack) -> None:
    # A door's request waits this long for the loading thread each time it needs the GIL back.
    usual_wait = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    try:
        await asyncio.to_thread(_add_other_routes, app)
        await asyncio.to_thread(_run_jobs, app, running)
        gc.freeze()  # exempt what is loaded now from collections, which would pause requests
    except Exception:  # doors must not go on opening at a site that nobody can manage
        logging.getLogger("postern").exception("The server could not finish starting.")
        signal.raise_signal(signal.SIGTERM)
    finally:
        sys.setswitchinterval(usual_wait)
        app.state.is_whole.set()
