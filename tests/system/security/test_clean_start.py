"""The sentry and the gofer hold nothing of the process that started them."""

import contextlib
import os
import re
from pathlib import Path

import pytest
from support.processes import all_below

SHADOW_OF_A_SANITIZER = 1 << 30


def memory_of(pid):
    """The stub that an `execve` has replaced may end at any time."""
    with (contextlib.suppress(ProcessLookupError, FileNotFoundError),
          open(f"/proc/{pid}/mem", "rb", buffering=0) as memory):
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(number, 16) for number in re.match(r"(\w+)-(\w+)", line).groups())
            if line.split()[1].startswith("rw") and end - start < SHADOW_OF_A_SANITIZER:
                memory.seek(start)
                yield memory.read(end - start)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may read their memory")
@pytest.mark.parametrize("command", ["run", "create"])
def test_they_have_no_byte_of_its_environment_or_arguments(sentry, tmp_path_factory, command):
    policy = tmp_path_factory.mktemp("policy") / "policy.json"
    policy.write_text('{"version": 1, "description": "inPolicyFile", "env": ["A=overridden"]}')
    # A report is hidden from the guest, so the gofer may know its path, but not this spelling.
    (policy.parent / "inArgument").mkdir()
    flags = ["--policy", policy, "--env", "A=givenToTheGuest",
             "--report", f"{policy.parent}/inArgument/../report"]
    environment = {"PRIVATE": "inEnvironment"}
    if command == "run":
        process = sentry.start(*flags, "sh", "-c", "echo ready; sleep 300", env=environment)
        process.stdout.readline()
        launcher = process.pid
    else:
        box = sentry.create(*flags, env=environment)
        box.start("echo ready; sleep 300", env=environment)
        launcher = box.listed()["pid"]

    def found_in(pids):
        markers = b"inPolicyFile|overridden|inArgument|inEnvironment|givenToTheGuest"
        return {marker.decode() for pid in pids for area in memory_of(pid)
                for marker in re.findall(markers, area)}

    assert found_in([launcher]) >= {"inArgument", "inEnvironment"}
    assert found_in(all_below(launcher)) == {"givenToTheGuest"}
