"""Starts and stops the server."""

import contextlib
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

import uvicorn

from tts_datacheck.api import DatacheckError, storage
from tts_datacheck.app.guard import HOST, Guard
from tts_datacheck.app.language import in_requested_language
from tts_datacheck.app.routes import application
from tts_datacheck.app.session import Session


def serve(folder: Path | None, port: int, open_browser: bool, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C or the page's Quit. Port 0 is any free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = storage.reason(OSError(error.errno, os.strerror(error.errno or 0)))
        raise DatacheckError(
            "Cannot use port {port}: {reason}. Leave --port out, to take a free one.", port=port, reason=reason
        ) from error
    key, origin = secrets.token_urlsafe(24), f"http://{HOST}:{listener.getsockname()[1]}"
    session = Session(base=f"/{key}", folder=folder, quit=lambda: setattr(server, "should_exit", True))
    guard = Guard(application(session), key)
    config = uvicorn.Config(
        in_requested_language(guard),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    announce(f"{origin}/{key}/")
    if open_browser:  # some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=(f"{origin}/{guard.ticket}",), daemon=True).start()
    with listener, contextlib.closing(session), contextlib.suppress(KeyboardInterrupt):
        server.run([listener])
