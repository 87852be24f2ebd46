"""Starts many short sandboxes, then stresses one for a long time.

It fails on a crash, a hang, a process left behind, or memory or descriptors that keep growing.
"""

import argparse
import contextlib
import ctypes
import itertools
import os
import re
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Iterator

from tools.common import process
from tools.common.project import BUILD, CORES, PLAIN_ENVIRONMENT, TOP, build, machine, positive, say
from tools.common.results import FAIL, PASS, SKIP, Result, verdict
from tools.coverage.suites import StressNg

SET_CHILD_SUBREAPER = 36
SECONDS_A_ROUND = 300
SECONDS_A_SHORT_SANDBOX = 60
STRESSORS_A_ROUND = 4
BUILD_JOB = TOP / "bench/jobs/make.sh"
# Caches and the allocator may settle this far above where they were after one lap of stressors.
SLACK = {"KiB resident": 16 * 1024, "descriptors": 64, "processes": 4}

# Each line that it reads is a round, which it runs in the next of three kinds of filesystem.
GUEST = """
set -- /tmp /var/tmp/cow /var/tmp/rw
while read -r round; do
    mkdir "$1/round" && cd "$1/round" || exit
    sh -ec "$round" </dev/null >/tmp/log 2>&1 || { tail /tmp/log >&2; exit 1; }
    cd / && rm -rf "$1/round" && echo done
    set -- "$2" "$3" "$1"
done
"""
SHORT_JOBS: list[list[str]] = [
    [], ["--rw", "."], ["--allow-host", "unused.test"], ["--user", "0", "--hide", "/usr/share"]]


def rounds() -> Iterator[str]:
    stressors = itertools.cycle(StressNg.STRESSORS)
    while True:
        flags = [flag for name in itertools.islice(stressors, STRESSORS_A_ROUND)
                 for flag in [f"--{name}", "1", *StressNg.limits(name)]]
        # It exits with 3 or 4 for a stressor that cannot run here.
        yield (f"stress-ng --verify --timeout 2 {' '.join(flags)} || [ $? -eq 3 -o $? -eq 4 ]; "
               f"sh -e {BUILD_JOB}")


def children(pid: int) -> list[int]:
    return [int(child) for listing in Path(f"/proc/{pid}/task").glob("*/children")
            for child in listing.read_text().split()]


def measure(launcher: int) -> dict[str, int]:
    """Of our own processes, while the guest waits. Only root may count their descriptors."""
    own = [launcher, *children(launcher)]
    sample = dict.fromkeys(SLACK, 0)
    for pid in own:
        resident = re.search(r"^VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
        sample["KiB resident"] += int(resident[1]) if resident else 0
        sample["processes"] += len(children(pid))
        with contextlib.suppress(PermissionError):
            sample["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
    return sample


def judge_growth(samples: list[dict[str, int]]) -> Iterator[Result]:
    lap = len(StressNg.STRESSORS) // STRESSORS_A_ROUND + 1
    for name, slack in SLACK.items():
        values = [sample[name] for sample in samples]
        if len(values) < 3 * lap:
            yield Result(name, SKIP, f"from {values[0]} to {values[-1]}, in {len(values)} rounds; "
                                     f"it takes {3 * lap} to judge")
            continue
        early, late = median(values[lap:2 * lap]), median(values[-lap:])
        figures = f"{early:.0f} in the second lap of stressors, {late:.0f} in the last"
        yield Result(name, PASS if late <= early + slack else FAIL, figures)


def long_sandbox(minutes: int, scratch: Path) -> Iterator[Result]:
    for name in ["cow", "rw"]:
        (scratch / name).mkdir()
        (scratch / name).chmod(0o1777)
    flags = ["--cow", "cow:/var/tmp/cow", "--rw", "rw:/var/tmp/rw", "--ro", str(BUILD_JOB),
             "--user", "1000", "--cwd", "/"]
    samples: list[dict[str, int]] = []
    problem = ""
    end = time.monotonic() + 60 * minutes
    with subprocess.Popen([BUILD / "sentry", "run", *flags, "sh", "-c", GUEST], cwd=scratch,
                          env=PLAIN_ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as sandbox:
        assert sandbox.stdin and sandbox.stdout
        for script in itertools.takewhile(lambda _: time.monotonic() < end, rounds()):
            sandbox.stdin.write(f"{script}\n".encode())
            answered = select.select([sandbox.stdout], [], [], SECONDS_A_ROUND)[0]
            if not answered or not sandbox.stdout.readline():
                problem = f"{'it failed' if answered else 'it hung'} in: {script}"
                sandbox.kill()
                break
            samples.append(measure(sandbox.pid))
            say(f"round {len(samples)}: {samples[-1]}")
    yield verdict(f"{len(samples)} rounds in one sandbox", sandbox.returncode == 0,
                  problem or f"exit status {sandbox.returncode}")
    if samples:
        yield from judge_growth(samples)


def short_sandboxes(count: int, scratch: Path) -> Iterator[Result]:
    def run(number: int) -> str:
        flags = SHORT_JOBS[number % len(SHORT_JOBS)]
        finished = process.run([BUILD / "sentry", "run", *flags, "sh", "-c",
                                f"sleep 600 & echo {number} >/tmp/file; cat /tmp/file"],
                               seconds=SECONDS_A_SHORT_SANDBOX, cwd=scratch, env=PLAIN_ENVIRONMENT)
        right = finished.ok and finished.stdout == f"{number}\n" and not finished.stderr
        return "" if right else f"with {flags}: {finished.explain()}"

    failures = [failure for failure in process.in_parallel(run, range(count), CORES) if failure]
    yield verdict(f"{count} short sandboxes", not failures,
                  f"{len(failures)} failed, such as the one {''.join(failures[:1])}")


def soak(minutes: int, sandboxes: int) -> Iterator[Result]:
    # Whatever outlives its launcher becomes our child.
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory(prefix="sentry-soak-") as scratch:
        yield from short_sandboxes(sandboxes, Path(scratch))
        left = children(os.getpid())
        yield verdict("no process is left", not left, f"these are: {left}")
        yield from long_sandbox(minutes, Path(scratch))


def print_results(results: Iterator[Result]) -> bool:
    """Returns whether any has failed."""
    failed = False
    for result in results:
        print(f"{result.outcome.upper()} {result.name}{': ' * bool(result.detail)}{result.detail}",
              flush=True)
        failed |= result.outcome == FAIL
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=positive, default=60,
                        help="of stress-ng and builds in one sandbox (default: 60)")
    parser.add_argument("--sandboxes", type=positive, default=10000,
                        help="how many short ones (default: 10000)")
    arguments = parser.parse_args()
    build("sentry")
    print(machine())
    return print_results(soak(arguments.minutes, arguments.sandboxes))


if __name__ == "__main__":
    sys.exit(main())
