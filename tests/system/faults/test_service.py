"""`sentry serve`, when it is killed during a request or the disk is full."""

import contextlib
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest
from tools.environments.service import LISTEN, Client, Refused

from support.faults import FULL_DISK, Moments, growing_room, rounds

REQUESTS = {
    "create": lambda client, box: client.create(key=f"beside {box['sandboxID']}"),
    "fork": lambda client, box: client.fork(box),
    "snapshot": lambda client, box: client.act(box, "snapshots"),
    "pause": lambda client, box: client.act(box, "pause"),
    "resume": lambda client, box: client.act(box, "connect", timeout=3600),
    "kill": lambda client, box: client.kill(box),
}
each_request = pytest.mark.parametrize("request_name", REQUESTS)


class Scene:
    """A service with one sandbox, whose interpreter holds a value."""

    def __init__(self, sentry, request_name, state):
        self.sentry, self.request_name, self.state = sentry, request_name, state
        self.start_service()
        self.box = self.client.create()
        assert self.client.evaluate(self.box, "kept = 7; kept") == "7"
        if request_name == "resume":
            self.client.act(self.box, "pause")

    def start_service(self):
        self.service = self.sentry.start_command("serve", *LISTEN, "--total-memory", "1T",
                                                 stderr=subprocess.DEVNULL)
        self.client = Client(self.service)

    def ask(self):
        """The answer, in a list."""
        return [REQUESTS[self.request_name](self.client, self.box)]

    def listed(self):
        return {box["sandboxID"]: box for box in self.client.call("GET", "/v2/sandboxes")}

    def assert_whole(self, box):
        box = self.client.act(box, "connect", timeout=3600)
        assert self.client.evaluate(box, "kept") == "7"

    def assert_nothing_is_lost(self, answers):
        """`answers` is empty if the request was not acknowledged."""
        name, own_id = self.request_name, self.box["sandboxID"]
        if name == "kill":
            assert not (answers and self.listed())
            return
        if name == "pause" and answers:
            assert self.listed()[own_id]["state"] == "paused"
        self.assert_whole(self.box)
        if name == "create":
            [again] = self.ask()
            assert self.client.evaluate(again, "1") == "1"
            assert set(self.listed()) == {own_id, *(box["sandboxID"] for box in [again, *answers])}
            assert len(self.listed()) == 2
        if name == "fork":
            for copy in [*answers, *self.listed().values()]:
                self.assert_whole(copy)
        if name == "snapshot":
            for saved in [*answers, *self.client.call("GET", "/snapshots")]:
                self.assert_whole(self.client.create(saved["snapshotID"]))

    def leftovers(self):
        return [path for pattern in ("sandboxes/*", "serve/*.json", "serve/.*", "serve/*/*")
                for path in self.state.glob(pattern)]

    def clear(self, family):
        """Only through the API: whatever that does not show must go by itself."""
        for box in self.listed().values():
            with contextlib.suppress(Refused):
                self.client.kill(box)
        for saved in self.client.call("GET", "/snapshots"):
            self.client.call("DELETE", f"/templates/{saved['snapshotID']}")
        self.service.terminate()
        family.assert_gone()
        assert self.leftovers() == []


def ask_until_cut_off(scene):
    with contextlib.suppress(OSError, HTTPException):
        return scene.ask()
    return []


@each_request
@rounds(1, 40)
def test_the_service_is_killed_during_a_request(sentry, family, request_name, rounds):
    moments = Moments(random.Random())
    for _ in range(rounds):
        scene = Scene(sentry, request_name, sentry.state)
        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(ask_until_cut_off, scene)
            moments.wait()
            scene.service.kill()
        scene.service.wait()
        moments.note(not asking.result())
        scene.start_service()
        scene.assert_nothing_is_lost(asking.result())
        scene.clear(family)


@each_request
@pytest.mark.slow
@pytest.mark.parametrize("unit, growth", [("blocks", 1.5), ("files", 1)])
def test_the_disk_is_full_under_a_request(cramped, family, request_name, unit, growth):
    for room in growing_room(growth):
        scene, answers = Scene(cramped, request_name, cramped.outside(cramped.state)), []
        with cramped.left_with(unit, room):
            try:
                answers = scene.ask()
            except Refused as refusal:
                assert FULL_DISK.search(str(refusal)) and request_name != "kill", refusal
        scene.assert_nothing_is_lost(answers)
        scene.clear(family)
        if answers:
            break
