"""Keeps one `sentry serve` creating, forking and suspending sandboxes for a long time.

It fails on an error, a wrong answer, a hang, anything left behind, or use that keeps growing.
"""

import argparse
import contextlib
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from http.client import HTTPException
from pathlib import Path
from statistics import median
from typing import Iterator

from tools.common.project import BUILD, PLAIN_ENVIRONMENT, build, machine, positive, say
from tools.common.results import FAIL, PASS, SKIP, Result, verdict
from tools.environments.service import LISTEN, Client, Refused, Sandbox
from tools.test.soak import SET_CHILD_SUBREAPER, children, print_results

TEMPLATE = {"version": 1, "name": "warm", "preload": "import json", "pool": 1}
# How far the last tenth of the rounds may stand above the second.
SLACK = {"KiB resident": 4096, "descriptors": 4, "processes": 0, "files": 8, "KiB stored": 16384}
FEWEST_ROUNDS_TO_JUDGE = 100
SECONDS_TO_SETTLE = 30


class WrongAnswer(Exception):
    pass


def expect(client: Client, box: Sandbox, code: str, value: int) -> None:
    if (answer := client.evaluate(box, code)) != str(value):
        raise WrongAnswer(f"{code} gave {answer!r}, and not {value}")


def play_round(client: Client, parent: Sandbox, sleeper: Sandbox, number: int) -> None:
    """`parent` and `sleeper` last through all the rounds, and count them."""
    for template in ["base", "warm"]:
        box = client.create(template)
        expect(client, box, f"open('file', 'w').write('x' * {number})", number)
        client.kill(box)

    client.act(parent, "timeout", timeout=3600)
    expect(client, parent, "count += 1; count", number)
    copy = client.fork(parent)
    expect(client, copy, "count *= 2; count", 2 * number)
    client.act(copy, "snapshots", name="latest")
    client.act(copy, "pause")
    client.kill(copy)
    restored = client.create("latest")
    expect(client, restored, "count", 2 * number)
    client.kill(restored)

    client.act(sleeper, "pause")
    client.act(sleeper, "connect", timeout=3600)
    expect(client, sleeper, "count += 1; count", number)


def processes_below(pid: int) -> list[int]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [found for child in children(pid) for found in (child, *processes_below(child))]
    return []


def living_processes() -> list[int]:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return processes_below(os.getpid())


def measure(state: Path) -> dict[str, int]:
    """Of the service and all its sandboxes. Only root may count every descriptor."""
    sample = dict.fromkeys(SLACK, 0)
    for pid in living_processes():
        sample["processes"] += 1
        with contextlib.suppress(OSError):
            # Pages of files are left out, since the host drops them as it likes.
            sample["KiB resident"] += sum(map(int, re.findall(
                r"^Rss(?:Anon|Shmem):\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)))
            sample["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
    for directory, _, names in os.walk(state):
        sample["files"] += 1 + len(names)
        with contextlib.suppress(FileNotFoundError):
            sample["KiB stored"] += sum(Path(directory, name).lstat().st_blocks // 2
                                        for name in names)
    return sample


def judge_growth(samples: list[dict[str, int]]) -> Iterator[Result]:
    if len(samples) < FEWEST_ROUNDS_TO_JUDGE:
        yield Result("growth", SKIP, f"it takes {FEWEST_ROUNDS_TO_JUDGE} rounds to judge")
        return
    tenth = len(samples) // 10
    for name, slack in SLACK.items():
        values = [sample[name] for sample in samples]
        early, late = median(values[tenth:2 * tenth]), median(values[-tenth:])
        yield Result(name, PASS if late <= early + slack else FAIL,
                     f"{early:.0f} in the second tenth of the rounds, {late:.0f} in the last")


def play(client: Client, state: Path, minutes: int, rest: float) -> Iterator[Result]:
    samples: list[dict[str, int]] = []
    end = time.monotonic() + 60 * minutes
    problem = ""
    try:
        parent, sleeper = client.create(), client.create()
        for box in (parent, sleeper):
            expect(client, box, "count = 0; count", 0)
        while time.monotonic() < end:
            play_round(client, parent, sleeper, len(samples) + 1)
            time.sleep(rest)
            samples.append(measure(state))
            say(f"round {len(samples)}: {samples[-1]}")
        client.kill(parent)
        client.kill(sleeper)
    except (Refused, WrongAnswer, OSError, HTTPException) as failure:
        problem = repr(failure)
    yield verdict(f"{len(samples)} rounds", not problem, problem)
    yield from judge_growth(samples)


def soak(program: Path, minutes: int, rest: float, scratch: Path) -> Iterator[Result]:
    # Launchers and keepers leave their parents, and so become our children.
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    state, template = scratch / "state", scratch / "template.json"
    template.write_text(json.dumps(TEMPLATE))
    environment = PLAIN_ENVIRONMENT | {"SENTRY_HOME": str(state)}
    command = [str(program), "serve", *LISTEN, "--total-memory", "1T", "--template", str(template)]
    with open(scratch / "log", "w") as log, subprocess.Popen(
            command, cwd=scratch, env=environment, stdout=subprocess.PIPE, stderr=log,
            text=True) as service:
        try:
            yield from play(Client(service), state, minutes, rest)
        finally:
            service.terminate()

    deadline = time.monotonic() + SECONDS_TO_SETTLE
    while (left := living_processes()) and time.monotonic() < deadline:
        time.sleep(0.1)
    names = [path.name for path in state.glob("sandboxes/*")]
    yield verdict("nothing is left", not left and not names, f"these are: {left} {names}")
    if names:
        subprocess.run([str(program), "rm", "--force", *names], env=environment)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak-service", description=__doc__)
    parser.add_argument("--minutes", type=positive, default=60, help="(default: 60)")
    parser.add_argument("--rest", type=float, default=0.5, metavar="SECONDS",
                        help="between rounds (default: 0.5)")
    parser.add_argument("--program", type=Path, help="in place of a new build of sentry")
    arguments = parser.parse_args()
    if not arguments.program:
        build("sentry")
    program = (arguments.program or BUILD / "sentry").resolve()
    print(machine())
    with tempfile.TemporaryDirectory(prefix="sentry-soak-") as scratch:
        return print_results(soak(program, arguments.minutes, arguments.rest, Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
