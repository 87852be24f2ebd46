"""Runs the behaviour tests in a sandbox that is saved and restored at random moments.

Usage: python3 -m tools.test.restores [--platform NAME] [SUBJECT...]
"""

import argparse
import random
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator

from tools.common import process
from tools.common.project import BUILD, CORES, PLAIN_ENVIRONMENT, build
from tools.common.results import FAIL, PASS, Result
from tools.environments.runtimes import Job, Sentry
from tools.test import behaviour

NAME = "box"
LONGEST_PAUSE = 0.03
SECONDS_A_COMMAND = 60
ENDED = re.compile(r"^status (\d+)$", re.M)
# What a snapshot may refuse. The test must still pass, since the sandbox runs on.
REFUSALS = ("traced by ptrace", "since its vfork")
# These test what docs/snapshots.md says is not kept.
NOT_KEPT = re.compile(r"usage/|tcp_connections/a_lingering_close|futex/requeue_|"
                      r"futex_handovers/(a_waiter_that_was_moved|a_signal|wakes_count)")


class Subject:
    def __init__(self, name: str, platform: str | None, scratch: Path) -> None:
        self.name, self.platform, self.scratch = name, platform, scratch
        self.home = scratch / "state"
        self.restores = 0
        (scratch / "work").mkdir()

    def sentry(self, *words: str | Path) -> process.Finished:
        return process.run([BUILD / "sentry", *words], seconds=SECONDS_A_COMMAND,
                           cwd=self.scratch / "work",
                           env={**PLAIN_ENVIRONMENT, "SENTRY_HOME": str(self.home)})

    def log(self) -> str:
        return self.sentry("logs", NAME).stdout

    def start(self, job: Job) -> process.Finished:
        command = Sentry(self.platform).command(job)
        created = self.sentry("create", *command[2:command.index("--")], NAME)
        if not created.ok:
            return created
        return self.sentry("exec", "--detach", NAME, "sh", "-c", '"$@"; echo status $?', "sh",
                           *job.command)

    def disturb(self) -> process.Finished:
        """A snapshot changes the original too: its memory is then mapped from the files."""
        if random.random() < 0.25:
            shutil.rmtree(self.scratch / "snapshot", ignore_errors=True)
            return self.sentry("snapshot", NAME, self.scratch / "snapshot")
        suspended = self.sentry("suspend", NAME)
        self.restores += suspended.ok
        return self.sentry("resume", NAME) if suspended.ok else suspended

    def run(self) -> list[Result]:
        deadline = time.monotonic() + behaviour.SECONDS_A_PROGRAM
        step = self.start(behaviour.job(self.name))
        ended = None
        while not ended and time.monotonic() < deadline:
            if not step.ok and not any(refusal in step.stderr for refusal in REFUSALS):
                return [Result(self.name, FAIL, f"{step.explain(20)}\n{self.log()[-2000:]}")]
            step = self.disturb()
            time.sleep(random.uniform(0, LONGEST_PAUSE))
            ended = ENDED.search(self.log())
        log = self.log()
        finished = process.Finished(int(ended[1]) if ended else -1, not ended, 0, log, log)
        return [result for result in behaviour.judge(self.name, finished)
                if not NOT_KEPT.match(result.name)]


def run_subject(name: str, platform: str | None) -> tuple[list[Result], int]:
    # In memory, since a suspension waits for the disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        subject = Subject(name, platform, Path(scratch))
        try:
            return subject.run(), subject.restores
        finally:
            subject.sentry("rm", "--force", NAME)


def run(platform: str | None, subjects: list[str] | None = None) -> Iterator[Result]:
    total = 0
    for results, restores in process.in_parallel(lambda name: run_subject(name, platform),
                                                 subjects or behaviour.subjects(), CORES):
        total += restores
        yield from results
    yield Result(f"{total} restores", PASS if total else FAIL, "")


def on_seccomp() -> Iterator[Result]:
    """behaviour tests in a sandbox that is saved and restored at random moments"""
    build("sentry", "behaviour_tests")
    return run(None)


def on_ptrace() -> Iterator[Result]:
    """the same on the ptrace platform"""
    build("sentry", "behaviour_tests")
    return run("ptrace")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform")
    parser.add_argument("subjects", nargs="*")
    arguments = parser.parse_args()
    results = []
    for result in run(arguments.platform, arguments.subjects):
        results.append(result)
        if result.outcome == FAIL:
            print(f"FAIL {result.name}: {result.detail}", flush=True)
    print(f"{sum(result.outcome == PASS for result in results) - 1} passed, "
          f"{sum(result.outcome == FAIL for result in results)} failed, {results[-1].name}")
    return any(result.outcome == FAIL for result in results)


if __name__ == "__main__":
    sys.exit(main())
