"""`sentry run` inside an ordinary container, as docs/hosts.md describes it."""

import pytest

import rig
from rig import IMAGE

PROGRAM = ["/sentry", "run", "--cwd", "/tmp", "sh", "-c", "echo sandboxed >file; cat file | cat"]


def in_a_container(docker, *flags):
    return docker.attempt("run", "--runtime=plain", "--rm", "--network=none", "--volume",
                          f"{rig.BUILD / 'sentry'}:/sentry:ro", *flags, IMAGE, *PROGRAM)


def test_dockers_default_profile_is_refused_with_the_remedy(docker):
    done = in_a_container(docker)
    assert (done.returncode, done.stdout) == (125, "")
    assert "sentry doctor --print docker-seccomp" in done.stderr


@pytest.mark.parametrize("user", ["root", "user"])
def test_the_shipped_profile_is_enough(docker, user):
    profile = rig.TOP / "packaging/docker-seccomp.json"
    done = in_a_container(docker, "--user", user, "--security-opt", f"seccomp={profile}")
    assert (done.returncode, done.stdout) == (0, "sandboxed\n"), done.stderr
