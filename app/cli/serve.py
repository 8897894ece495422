"""`postern serve`"""

import gc
import ssl
from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.common import ModelName
from app.cli.host.accounts import welcome_link
from app.settings import read_settings
from ml.types import InputError


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    model: ModelName = None,
    tls_cert: Annotated[
        Path | None, Option(envvar="POSTERN_TLS_CERT", help="Serve HTTPS with this PEM chain.")
    ] = None,
    tls_key: Annotated[
        Path | None, Option(envvar="POSTERN_TLS_KEY", help="Its private key, if that is apart.")
    ] = None,
) -> None:
    """Migrate, load the model, warm up, and answer doors."""
    gc.disable()  # loading makes little garbage, and collecting it slows the start by a tenth
    import uvicorn

    from app.cli.logs import configure_logs
    from app.main import create_app
    from app.services.auth.accounts import first_account_token

    _check_certificate(tls_cert, tls_key)
    configure_logs()
    settings = read_settings()
    if model:
        settings = settings.model_copy(update={"model": Path(model)})
    app = create_app(settings, doors_first=True)
    if token := first_account_token(app.state.store):
        name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        link = welcome_link(f"{'https' if tls_cert else 'http'}://{name}:{port}", token)
        print(f"Create the console's first account, within an hour: {link}", flush=True)
    gc.freeze()  # exempt what is loaded now from collections, which would pause requests
    gc.enable()
    uvicorn.run(
        app,
        host=host,
        port=port,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
        ws="none",  # no route uses WebSockets, so their library need not be imported
        log_config=None,
        access_log=False,  # its URLs hold employee ids, which erasure cannot reach
        timeout_graceful_shutdown=5,  # a live stream never ends by itself
    )


def _check_certificate(chain: Path | None, key: Path | None) -> None:
    if key and not chain:
        raise InputError("--tls-key needs --tls-cert.")
    try:
        if chain:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key)
    except OSError as error:
        raise InputError(f"{chain} and its key are not a readable PEM pair: {error}") from None
