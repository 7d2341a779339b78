"""Each request is answered in its own language."""

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from tts_datacheck.api import translation


def in_requested_language(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        with translation.using(_language_of(HTTPConnection(scope))):
            await app(scope, receive, send)

    return answer


def _language_of(request: HTTPConnection) -> str:
    """The switch on the page, else DATACHECK_LANG, else the browser's, which lists its favourite first."""
    switched = translation.negotiate([request.cookies.get("datacheck-language", "")])
    browsers = translation.negotiate(request.headers.get("accept-language", "").split(","))
    return switched or translation.chosen_language() or browsers or translation.language()
