"""Starts copies of a command that writes a line and then waits for its input to end.

    idle_probe.py COUNT COMMAND...

Prints, as JSON, what one copy costs while it waits, with all the processes under it.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

# The timers that a sandbox sets while it works take 3 seconds to run out.
SETTLING_SECONDS = 4
WATCHED_SECONDS = 2


def family(process: Path) -> list[Path]:
    children = " ".join(path.read_text() for path in process.glob("task/*/children")).split()
    return [process, *(member for child in children for member in family(Path("/proc", child)))]


def total(path: Path, *keys: str) -> int:
    lines = (line.split() for line in path.read_text().splitlines())
    return sum(int(words[1]) for words in lines if words[0] in keys)


def switches(processes: list[Path]) -> int:
    return sum(total(status, "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:")
               for process in processes for status in process.glob("task/*/status"))


def wake_ups_a_second(processes: list[Path]) -> float:
    before = switches(processes)
    time.sleep(WATCHED_SECONDS)
    return (switches(processes) - before) / WATCHED_SECONDS


def mebibytes(processes: list[Path]) -> float:
    return sum(total(process / "smaps_rollup", "Pss:") for process in processes) / 1024


def start(command: list[str]) -> "subprocess.Popen[bytes]":
    copy = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if not copy.stdout or not copy.stdout.readline():
        sys.exit(f"{command[0]} ended early")
    copy.stdout.close()
    return copy


def main() -> None:
    count = int(sys.argv[1])
    began = time.monotonic()
    copies = [start(sys.argv[2:]) for _ in range(count)]
    start_seconds = time.monotonic() - began

    time.sleep(SETTLING_SECONDS)
    processes = [member for copy in copies for member in family(Path(f"/proc/{copy.pid}"))]
    print(json.dumps({"start": start_seconds * 1000 / count,
                      "wake-ups": wake_ups_a_second(processes) / count,
                      "memory": mebibytes(processes) / count}))
    for copy in copies:
        if copy.stdin:
            copy.stdin.close()
    sys.exit(any([copy.wait() for copy in copies]))


if __name__ == "__main__":
    main()
