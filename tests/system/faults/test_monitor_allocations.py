"""Each allocation fails in turn in runsc-c: its commands, its monitors and the launcher."""

import subprocess

import pytest

from support.bundles import attended_runtime, needs_root
from support.command import ENVIRONMENT
from support.faults import FAULTY_SENTRY, assert_no_faults, each_failure

pytestmark = needs_root
SCRIPT = "until [ -s /dev/go ]; do sleep .01; done; cat /dev/go; exit 7"


@pytest.fixture
def runtime(tmp_path):
    yield from attended_runtime(tmp_path)


def call_with_files(container, words, env):
    """A monitor keeps the streams of the command that has started it."""
    with open(container.bundle / "out", "a") as out, open(container.bundle / "err", "a") as err:
        status = container.runtime.call(*words, stdout=out, stderr=err, env=env).returncode
    return subprocess.CompletedProcess(["runsc-c", words[0]], status, "", container.stderr)


def live(container, env):
    """Returns the result of each step, up to the first that fails."""
    pid_file, results = container.bundle / "pid", []
    for words in [["create", "--bundle", container.bundle, "--pid-file", pid_file, container.id],
                  ["start", container.id], ["state", container.id],
                  ["exec", container.id, "sh", "-c", "echo $WORD > /dev/go"]]:
        results.append(call_with_files(container, words, env))
        if results[-1].returncode != 0:
            return results
    status = container.runtime.reap(int(pid_file.read_text()))
    assert status != 7 or container.stdout.endswith("given\n")
    return [*results, subprocess.CompletedProcess(["runsc-c", "monitor"], 0 if status == 7 else 1,
                                                  "", container.stderr),
            call_with_files(container, ["delete", container.id], env)]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("callers", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_in_the_life_of_a_container(runtime, family, ledger, callers):
    real, faulty = runtime.command[0], runtime.directory / "faulty-runsc"
    faulty.symlink_to(FAULTY_SENTRY)
    container = runtime.container(SCRIPT)
    container.process["env"].append("WORD=given")
    container.save()

    def work(env):
        runtime.command[0] = faulty
        results = live(container, ENVIRONMENT | env | {"FAULT_PROGRAM": faulty.name})
        runtime.command[0] = real
        runtime.delete_all()
        family.assert_gone()
        for name in "out", "err":
            (container.bundle / name).unlink()
        return results

    runs = list(each_failure(ledger, callers, work))
    assert len(runs) > 10
    assert_no_faults(runs)
