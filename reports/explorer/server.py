"""Serving the explorer to this computer alone."""

import os
import socket
import warnings
from collections.abc import Callable

from ...runtime.errors import InputError
from .setups import Setup

HOST = "127.0.0.1"

# Solara finds its page by module name, so the page reads the opening set-up from here.
opening = Setup()


def serve(setup: Setup, port: int, on_listening: Callable[[str], None]) -> None:
    """Serve until interrupted. Port 0 takes any that is free."""
    global opening
    opening = setup
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another with "
            "--port, or 0 for any that is free."
        ) from None

    # Solara reads these when it is imported. Left alone, it reports usage to its makers.
    os.environ.update(
        SOLARA_APP=f"{__package__}.app",
        SOLARA_MODE="production",
        SOLARA_TELEMETRY_MIXPANEL_ENABLE="false",
        # Its front end comes from the installed copy, and is never downloaded.
        SOLARA_ASSETS_PROXY="true",
        SOLARA_ASSETS_CDN="offline:",
        SOLARA_THEME_LOADER="plain",
        SOLARA_THEME_SHOW_BANNER="false",
        SOLARA_THEME_TITLE="Reciprocity explorer",
        SOLARA_KERNEL_CULL_TIMEOUT="2m",
    )
    # Its advice on serving over https inside a frame does not apply here.
    warnings.filterwarnings("ignore", "Cookies with samesite=none")
    import uvicorn
    from solara.server.starlette import app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    # A page elsewhere could otherwise point its own host name at this address, and read a fit.
    guarded = TrustedHostMiddleware(app, allowed_hosts=[HOST, "localhost"])
    with listener:
        on_listening(f"http://{HOST}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(guarded, log_level="warning")).run([listener])
