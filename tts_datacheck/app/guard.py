"""The app reads and changes files, so it lets in only its owner."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tts_datacheck import api

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; media-src 'self'"
        " blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The key is the first part of every path. A cookie would be sent to every other server on this machine too."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app, self.key = app, key
        # Other users can read the command that starts the browser, so that has a key which works once.
        self.ticket: str | None = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self.stop(scope) or self.app)(scope, receive, send_with_headers)

    def stop(self, scope: Scope) -> Response | None:
        """The answer to a request that is not to reach the app."""
        headers = Headers(scope=scope)
        host, given = headers.get("host", ""), scope["path"].removeprefix("/").partition("/")[0].encode()
        if host.partition(":")[0] != HOST:
            return _refusal(api.Message("datacheck answers only at {host}.", host=HOST))
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal("datacheck does not answer other sites.")
        if self.ticket and secrets.compare_digest(given, self.ticket.encode()):
            self.ticket = None
            return RedirectResponse(f"/{self.key}/")
        if not secrets.compare_digest(given, self.key.encode()):
            return _refusal("This address has no key, or that of an earlier run. Open the one that datacheck printed.")
        return None


def _refusal(text: str) -> Response:
    return PlainTextResponse(api.localised(text), 403)
