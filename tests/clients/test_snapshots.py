"""Snapshots, forks and pauses, through the Python SDK."""

import json

import pytest
from e2b import PtySize, RateLimitException, SandboxException
from e2b_code_interpreter import Sandbox
from support.processes import wait_until


def status(service, box):
    listing = json.loads(service.sentry.command("ls", "--json").stdout)["sandboxes"]
    return next(listed["status"] for listed in listing if listed["name"] == box.sandbox_id)


def feed(box, pid, text):
    command = box.commands.connect(pid)
    box.commands.send_stdin(pid, text)
    box.commands.close_stdin(pid)
    return command.wait().stdout


def test_a_fork_has_the_state_and_then_goes_its_own_way(service, box):
    box.run_code("import os, random; kept = [7]")
    box.run_code("let kept = 8", language="js")
    box.run_code("kept=9", language="bash")
    pid = box.commands.run("cat", background=True, stdin=True).pid
    copies = box.fork(count=2)
    everyone = [box, *copies]
    for number, each in enumerate(everyone):
        assert each.run_code(f"kept.append({number}); kept").text == f"[7, {number}]"
        assert each.run_code("kept", language="js").text == "8"
        assert each.run_code("echo $kept", language="bash").logs.stdout == ["9\n"]
        assert each.run_code("os.environ['E2B_SANDBOX_ID']").text == each.sandbox_id
        assert feed(each, pid, f"for {number}") == f"for {number}"
    assert len({each.run_code("random.random()").text for each in everyone}) == 3
    assert len({each._envd_access_token for each in everyone}) == 3
    assert all(copy.kill() for copy in copies)


def test_a_snapshot_serves_as_a_template(serve):
    service = serve("--max-snapshots", "1", "--allow-host", "a.test")
    with service.create(envs={"A": "old", "B": "old"}) as box:
        context = box.create_code_context(cwd="/tmp")
        box.run_code("import os; kept = 7; open('file', 'w').write('saved')", context=context)
        box.create_snapshot("mine")
        box.run_code("kept = 8", context=context)
        saved = box.create_snapshot("mine")
        with pytest.raises(RateLimitException, match="--max-snapshots"):
            box.create_snapshot()
    assert Sandbox.list_snapshots(**service.options).next_items() == [saved]
    copy = service.create(saved.snapshot_id, envs={"B": "new"}, allow_internet_access=False)
    assert service.create("mine").files.read("/tmp/file") == "saved"
    assert Sandbox.delete_snapshot(saved.snapshot_id, **service.options)
    assert copy.run_code("kept, os.environ['B']", context=context).text == "(8, 'new')"
    assert copy.commands.run("echo $A $B").stdout == "old new\n"
    with pytest.raises(SandboxException, match="was not found"):
        service.create("mine")


def test_each_copy_of_bash_draws_numbers_of_its_own(box):
    box.run_code("unset SRANDOM", language="bash")  # as in a bash before 5.1
    copies = box.fork(count=2)
    runs = [one.run_code("echo $RANDOM $RANDOM", language="bash") for one in (box, *copies)]
    assert len({"".join(run.logs.stdout) for run in runs}) == 3
    assert not any(run.error for run in runs)
    for copy in copies:
        copy.kill()


def test_a_paused_sandbox_holds_no_memory_and_keeps_its_commands(serve):
    service = serve("--total-memory", "1G")
    box = service.create()
    box.run_code("kept = 7")
    pid = box.commands.run("cat", background=True, stdin=True).pid
    assert box.pause() and not box.pause() and not box.is_running()
    assert status(service, box) == "suspended"
    with service.create(), pytest.raises(RateLimitException, match="--total-memory"):
        box.connect()
    assert box.connect().run_code("kept").text == "7" and feed(box, pid, "awake") == "awake"


def test_a_sandbox_with_a_terminal_is_paused_in_memory(service, box):
    pid = box.pty.create(PtySize(rows=24, cols=80)).pid
    assert box.pause() and status(service, box) == "paused"
    box.connect().pty.send_stdin(pid, b"touch typed\n")
    wait_until(lambda: box.files.exists("typed"))


def test_what_a_template_preloads_is_loaded_once_and_shares_nothing_later(sentry, serve):
    template = sentry.directory / "template.json"
    template.write_text(json.dumps({"version": 1, "name": "code-interpreter-v1",
                                    "preload": "import random; drawn = random.random()"}))
    service = serve("--template", template)
    first = service.create()
    first.run_code("secret = open('secret', 'w')")
    boxes = [first, service.create(), service.create()]
    assert len({box.run_code("drawn").text for box in boxes}) == 1
    assert len({box.run_code("random.random()").text for box in boxes}) == 3
    assert boxes[1].run_code("secret").error and not boxes[1].files.exists("secret")
    for box in boxes:
        assert box.run_code("import os; os.environ['E2B_SANDBOX_ID']").text == box.sandbox_id
    assert first.sandbox_id not in boxes[1].run_code("open('/proc/self/environ').read()").text
    service.stop()
    wait_until(lambda: not any((sentry.state / "serve/models").iterdir()))
