"""The app's routes in this process, so that a restart costs nothing."""

import asyncio
import json
from pathlib import Path

from tts_datacheck.app.routes import application
from tts_datacheck.app.session import Session


class Visitor:
    def __init__(self):
        self.session = Session("/key", None, lambda: None)
        self.app, self.here = application(self.session), None

    def request(self, path, sent=None):
        body, answer = json.dumps(sent).encode() if sent is not None else b"", []
        method = "GET" if sent is None else "POST"

        async def receive():
            return {"type": "http.request", "body": body}

        async def send(message):
            answer.append(message)

        scope = {"type": "http", "method": method, "path": path, "query_string": b"", "headers": []}
        asyncio.run(self.app(scope, receive, send))
        text = b"".join(message.get("body", b"") for message in answer).decode()
        assert answer[0]["status"] == 200, text
        for opened in self.session.sets.values():
            opened.job.finished.wait()
            assert not opened.job.failure
        return text

    def open(self, target, **form):
        sent = {"target": str(Path(target).resolve()), **form}
        self.here = json.loads(self.request("/key/open", sent))["go"].removesuffix("/check")
        return self

    def get(self, page):
        return self.request(f"{self.here}/{page}")

    def post(self, page, **sent):
        return self.request(f"{self.here}/{page}", sent)

    @property
    def view(self):
        return self.session.sets[self.here.rpartition("/")[2]].view()
