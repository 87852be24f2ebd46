"""Each allocation fails in turn: in the broker, in a pull, in a named sandbox and in a run."""

import shutil

import pytest

from support.command import BUILD
from support.egress_world import CURL
from support.faults import FAULTY_SENTRY, assert_no_faults, each_failure
from support.images import BASE, NO_REGISTRY, Image, Store
from support.processes import wait_until
from support.registries import Mock

SECRET = "sk-7f3a9c1e5b8d2046f1a3c5e7092b4d6f8a1c3e57"
FETCH = f"""{' '.join(CURL)} -w '%{{http_code}}\\n' -H "Authorization: $KEY" """


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("callers, scheme", [
    (1, "http"), pytest.param(3, "http", marks=pytest.mark.slow),
    pytest.param(2, "https", marks=pytest.mark.slow)])
def test_in_the_broker(online, ledger, callers, scheme):
    flags = ["--allow-url", f"GET {scheme}://api.test/hello"]
    if scheme == "https":
        flags += ["--secret", "KEY=api.test", *online.trust]
    script = f"{FETCH} {scheme}://api.test/hello {scheme}://api.test/other {scheme}://other.test/"

    def work(env):
        return online.shell(script, *flags,
                            env=env | {"FAULT_PROGRAM": "sentry-broker", "KEY": SECRET})

    online.path = FAULTY_SENTRY
    runs = list(each_failure(ledger, callers, work))
    assert len(runs) > 5
    assert_no_faults(runs)
    assert not any(SECRET in result.stdout + result.stderr for result, _ in runs)
    assert all(result.returncode == 125 for result, in_libseccomp in runs if in_libseccomp)
    assert set(online.paths_seen()) == {"/hello"}


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_in_a_pull(sentry, family, ledger):
    store = Store(sentry)

    def work(env):
        sentry.path = FAULTY_SENTRY
        result = sentry.command("image", "pull", registry.name, env=env | NO_REGISTRY)
        sentry.path = BUILD / "sentry"
        family.assert_gone()
        if result.returncode == 0 or store.files():
            assert store.sh("echo ran", name=registry.name) == "ran\n"
            store.do("image", "rm", registry.name)
        return result

    with Mock(Image(BASE)) as registry:
        runs = list(each_failure(ledger, 2, work))
        registry.shutdown()
    assert len(runs) > 20
    assert_no_faults(runs)


LIFE = [["create", "--memory", "1G", "box"],
        ["exec", "box", "--", "sh", "-c", "echo work > work; sleep 3000 >/dev/null 2>&1 &"],
        ["allow", "box", "--allow-host", "unused.test"],
        ["snapshot", "box", "../saved"], ["fork", "box", "copy"], ["suspend", "box"],
        ["resume", "box"], ["ps", "box"], ["apply", "--sandbox", "box"], ["rm", "box"]]


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("program, callers", [("faulty_sentry", 3), ("sentry-kernel", 2)])
def test_in_the_life_of_a_named_sandbox(sentry, family, ledger, program, callers):
    """`faulty_sentry` is each command, and the launcher that some of them leave behind."""
    sentry.directory /= "project"

    def work(env):
        sentry.directory.mkdir()
        sentry.path, results = FAULTY_SENTRY, []
        for words in LIFE:
            results.append(sentry.command(*words, env=env | {"FAULT_PROGRAM": program}))
            if results[-1].returncode != 0:
                break
        sentry.path = BUILD / "sentry"
        results.append(sentry.command("logs", "box"))
        if len(results) > 2 and (results[1].returncode, results[1].stderr) == (0, ""):
            # It may be ending just now.
            wait_until(lambda: (sentry.directory / "work").exists()
                       or sentry.command("apply", "--sandbox", "box").returncode == 0, 30)
            assert (sentry.directory / "work").read_text() == "work\n"
        sentry.clean_up()
        family.assert_gone()
        assert list(sentry.state.glob("sandboxes/*")) == []
        for path in sentry.directory.parent.iterdir():
            shutil.rmtree(path)
        results[-1].stderr += results[-1].stdout
        return results

    runs = list(each_failure(ledger, callers, work))
    assert len(runs) > 50
    assert_no_faults(runs)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_while_credentials_are_looked_for(sentry, ledger):
    (sentry.directory / "deep").mkdir()
    (sentry.directory / "deep/plain").write_text(f"KEY={SECRET}\n")
    (sentry.directory / "deep/.env").symlink_to("plain")
    sentry.path = FAULTY_SENTRY
    runs = list(each_failure(ledger, 4, lambda env: sentry.run(
        "cat", "deep/.env", env=env | {"FAULT_PROGRAM": FAULTY_SENTRY.name})))
    assert len(runs) > 20
    assert_no_faults(runs)
    assert not any(SECRET in result.stdout for result, _ in runs)
