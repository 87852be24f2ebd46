"""The stub is guest: one that is entered or scribbled on harms its own process and nothing else."""

import subprocess

import pytest

from conftest import BUILD

HOSTILE_GUEST = BUILD / "tests/stub/hostile_guest"


def abuses():
    listing = subprocess.run([HOSTILE_GUEST, "--list"], check=True, capture_output=True, text=True)
    return listing.stdout.split()


@pytest.mark.parametrize("abuse", abuses())
def test_hostile_guest(sentry, abuse):
    result = sentry.run("--user", "0", "--", HOSTILE_GUEST, abuse)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert abuse in result.stdout
