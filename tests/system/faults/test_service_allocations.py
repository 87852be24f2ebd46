"""Each allocation fails in turn in `sentry serve`, from a request's first byte to its answer."""

import base64
import json
import struct
from http.client import HTTPException

import pytest
from tools.environments.service import LISTEN, Client, Refused

from support.command import BUILD
from support.faults import CRASH, FAULTY_SENTRY, each_failure

OLD, NEW = "old", "new" * 200


class Requests:
    """Each checks that an answer which claims success is the right one."""

    def __init__(self, client):
        self.client = client

    def send(self, method, path, body=None, **headers):
        self.client.connection.close()
        self.client.connection.request(method, path, body, {
            "E2b-Sandbox-Id": self.box["sandboxID"], "X-Access-Token": self.box["envdAccessToken"],
            **headers})
        response = self.client.connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise Refused(response.status, content.decode())
        return content

    def create(self):
        self.box = self.client.call("POST", "/sandboxes", {
            "templateID": "base", "envVars": {"WORD": OLD}, "metadata": {"key": "value"}})
        assert self.box["metadata"] == {"key": "value"}

    def command(self):
        script = "printf $WORD > file; id -un"
        message = json.dumps({"process": {"cmd": "/bin/sh", "args": ["-c", script]}}).encode()
        rest = self.send("POST", "/process.Process/Start",
                         struct.pack(">BI", 0, len(message)) + message,
                         **{"Content-Type": "application/connect+json"})
        messages = []
        while rest:
            end = 5 + struct.unpack_from(">BI", rest)[1]
            messages, rest = [*messages, json.loads(rest[5:end])], rest[end:]
        if "error" in messages[-1]:
            raise Refused(500, json.dumps(messages[-1]["error"]))
        _, output, end, _ = (each.get("event") for each in messages)
        assert base64.b64decode(output["data"]["stdout"]) == b"user\n" and end["end"]["exited"]

    def upload(self):
        assert json.loads(self.send("POST", "/files?path=file", NEW))[0]["name"] == "file"

    def download(self):
        assert self.send("GET", "/files?path=file").decode() == NEW

    def kill(self):
        self.client.kill(self.box)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("callers", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_in_the_requests_of_a_sandboxs_life(sentry, family, ledger, callers):
    log = sentry.directory / "log"
    ledger.touch()
    sentry.path = FAULTY_SENTRY
    with open(log, "a") as errors:
        service = sentry.start_command("serve", *LISTEN, "--total-memory", "1T", stderr=errors,
                                       env={"FAULT_LEDGER": str(ledger),
                                            "FAULT_PROGRAM": FAULTY_SENTRY.name})
    sentry.path = BUILD / "sentry"
    requests = Requests(Client(service))
    requests.client.call("GET", "/health")

    def work(env):
        log.write_text("")
        for step in "create", "command", "upload", "download", "kill":
            requests.client.connection.close()
            try:
                getattr(requests, step)()
                continue
            except Refused as refusal:
                assert refusal.status >= 500 and json.loads(str(refusal)[5:])["message"], refusal
            except (OSError, HTTPException):
                assert "out of memory" in log.read_text(), f"{step} was cut off with no message"
            if step == "upload":
                kept = sentry.command("exec", requests.box["sandboxID"], "--", "cat", "file")
                assert kept.returncode == 125 or kept.stdout in (OLD, NEW)
            break
        assert not CRASH.search(log.read_text())
        for name in sentry.command("ls", "--quiet").stdout.split():
            sentry.command("rm", "--force", name)

    runs = list(each_failure(ledger, callers, work))
    assert len(runs) > 10
    assert service.poll() is None
    service.terminate()
    family.assert_gone()
    assert [*sentry.state.glob("sandboxes/*"), *sentry.state.glob("serve/*.json")] == []
