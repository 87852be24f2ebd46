"""A `sentry serve` on the loopback, and a client for it that needs no SDK."""

import http.client
import json
import shlex
import subprocess
from typing import Any

SECONDS_A_REQUEST = 60
INTERPRETER_PORT = "49999"
LISTEN = ["--listen", "127.0.0.1:0"]

# What the API says of a sandbox, with its id and its token.
Sandbox = dict[str, Any]


class Refused(Exception):
    """The service has answered with an error."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body}")
        self.status = status


class Client:
    """One connection to `service`, a `sentry serve LISTEN` whose output is a pipe of text."""

    def __init__(self, service: subprocess.Popen[str]) -> None:
        assert service.stdout
        lines = [service.stdout.readline() for _ in range(3)]
        if not all(lines):
            raise ConnectionError("the service has not started")
        variables = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        self.key = variables["E2B_API_KEY"]
        self.connection = http.client.HTTPConnection(
            variables["E2B_API_URL"].removeprefix("http://"), timeout=SECONDS_A_REQUEST)

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> str:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.connection.request(method, path, None if body is None else json.dumps(body),
                                {"X-API-Key": self.key, **named})
        response = self.connection.getresponse()
        text = response.read().decode()
        if response.status >= 400:
            raise Refused(response.status, text)
        return text

    def call(self, method: str, path: str, body: Any = None, **headers: str) -> Any:
        return json.loads(self.send(method, path, body, **headers) or "null")

    def create(self, template: str = "base", seconds: int = 3600, key: str = "") -> Sandbox:
        box: Sandbox = self.call("POST", "/sandboxes", {"templateID": template, "timeout": seconds},
                                 Idempotency_Key=key)
        return box

    def act(self, box: Sandbox, action: str, **body: Any) -> Any:
        """`action` is pause, connect, fork, snapshots or timeout."""
        return self.call("POST", f"/sandboxes/{box['sandboxID']}/{action}", body)

    def fork(self, box: Sandbox) -> Sandbox:
        [outcome] = self.act(box, "fork", timeout=3600)
        if "error" in outcome:
            raise Refused(outcome["error"]["code"], outcome["error"]["message"])
        copy: Sandbox = outcome["sandbox"]
        return copy

    def kill(self, box: Sandbox) -> None:
        self.call("DELETE", f"/sandboxes/{box['sandboxID']}")

    def evaluate(self, box: Sandbox, code: str) -> str:
        """The value of Python code in the sandbox's interpreter, or the error that it raised."""
        lines = self.send("POST", "/execute", {"code": code}, E2b_Sandbox_Id=box["sandboxID"],
                          E2b_Sandbox_Port=INTERPRETER_PORT, X_Access_Token=box["envdAccessToken"])
        return "".join(event.get("text" if event["type"] == "result" else "value", "")
                       for event in map(json.loads, lines.splitlines()))
