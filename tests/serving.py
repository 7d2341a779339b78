"""The real `datacheck app`, in a process of its own on loopback."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from urllib.parse import urlsplit

from tests.builders import TESTS


class App:
    def __init__(self, home, *arguments):
        homes = dict.fromkeys(("HOME", "USERPROFILE", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(home))
        command = [sys.executable, "-m", "tts_datacheck", "app", "--no-browser", *map(str, arguments)]
        environment = os.environ | homes | {"PYTHONPATH": str(TESTS.parent)}
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, encoding="ascii")
        self.address = self.process.stdout.readline().strip()
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", self.address)
        self.port, self.base = urlsplit(self.address).port, urlsplit(self.address).path

    def request(self, path, sent=None, **headers):
        """The response, with its `body` read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET" if sent is None else "POST", path, None if sent is None else json.dumps(sent), headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def json(self, path, sent=None):
        return json.loads(self.request(path, sent).body)

    def open(self, target, **form):
        """The set's address, once it is checked."""
        here = self.json(f"{self.base}open", {"target": str(target), **form})["go"].removesuffix("/check")
        self.wait(here)
        return here

    def wait(self, here):
        while self.json(f"{here}/state")["running"]:
            time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.communicate()
