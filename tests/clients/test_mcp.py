"""`sentry mcp`, through the official client and line by line."""

import asyncio
import json
import subprocess

import pytest
from mcp import Client, StdioServerParameters
from support.command import ENVIRONMENT
from support.processes import wait_until


def session(sentry, script, *flags, mode="auto"):
    """Runs `script(use)`, where `use` gives a tool's text, and requires it to fail or not."""
    server = StdioServerParameters(
        command=str(sentry.path), args=["mcp", "--name", "box", *flags], cwd=sentry.directory,
        env=ENVIRONMENT | {"SENTRY_HOME": str(sentry.state)})

    async def main():
        async with Client(server, mode=mode) as client:
            async def use(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error == fails, result.content
                use.images = result.content[1:]
                return result.content[0].text

            use.client = client
            await script(use)

    asyncio.run(main())


@pytest.mark.parametrize("mode, version", [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_one_sandbox_lasts_for_the_session(sentry, mode, version):
    async def script(use):
        assert use.client.protocol_version == version
        tools = {tool.name for tool in (await use.client.list_tools()).tools}
        assert {"run_command", "run_code", "read_file", "write_file", "diff"} <= tools
        await use("write_file", path="/tmp/new/file", content="é\n")
        assert await use("run_command", command="cat file", cwd="/tmp/new") == "é\n[exit status 0]"
        await use("run_code", code="kept = 6")
        assert await use("run_code", code="print(kept); kept * 7") == "6\n42\n"
        assert "NameError" in await use("run_code", fails=True, code="kept", restart=True)

    session(sentry, script, mode=mode)
    assert sentry.command("ls", "--quiet").stdout == ""


def test_a_path_may_start_at_the_home(sentry):
    async def script(use):
        await use("write_file", path="~/notes", content="kept\n")
        assert await use("run_command", command="cat notes ~/notes", cwd="~") == \
            "kept\nkept\n[exit status 0]"
        assert await use("run_command", command="ls") == "[exit status 0]"

    session(sentry, script)


def test_a_masked_file_is_told_from_an_empty_one(sentry):
    (sentry.directory / ".env").write_text("KEY=value\n")
    (sentry.directory / "empty.env").write_text("")

    async def script(use):
        assert await use("read_file", path=".env") == \
            "[the user's file may hold credentials, so the sandbox shows it empty]"
        assert await use("read_file", path="empty.env") == ""

    session(sentry, script)


def test_a_full_disk_leaves_a_file_as_it_was(sentry):
    (sentry.directory / "file").write_text("old")

    async def script(use):
        assert "No space" in await use("write_file", True, path="file", content="a" * 2_000_000)
        assert await use("read_file", path="file") == "old"

    session(sentry, script, "--disk", "1M")


def test_changes_wait_for_the_user_even_after_the_session(sentry):
    (sentry.directory / "file").write_text("one two two\n")

    async def script(use):
        assert "more than once" in await use("edit_file", True, path="file", old_text="two",
                                             new_text="")
        await use("edit_file", path="file", old_text="one", new_text="1")
        assert "+1 two two" in await use("diff")
        assert "file" in await use("diff", path="file", summary=True)

    session(sentry, script)
    assert (sentry.directory / "file").read_text() == "one two two\n"
    listed, = json.loads(sentry.command("ls", "--json").stdout)["sandboxes"]
    assert sentry.command("apply", listed["changes"]).returncode == 0
    assert (sentry.directory / "file").read_text() == "1 two two\n"


def test_diff_tells_nothing_of_files_outside_the_view(sentry):
    for name in ("shown", "hidden"):
        (sentry.directory / name).touch()
    (sentry.directory / "link").symlink_to("/etc")

    async def script(use):
        assert await use("diff", path="shown") == "[no changes]"
        for there, absent in [("hidden", "absent"), ("link/shadow", "link/absent"),
                              ("/etc/shadow", "/etc/absent")]:
            answer = await use("diff", True, path=there)
            assert answer.replace(there, absent) == await use("diff", True, path=absent)

    session(sentry, script, "--hide", "hidden")


def test_no_edit_is_lost(sentry):
    words = [f"<{number}>" for number in range(16)]
    filler = "." * 200_000

    async def script(use):
        await use("write_file", path="/tmp/file", content="".join(words) + filler)
        await asyncio.gather(*(use("edit_file", path="/tmp/file", old_text=word, new_text="-")
                               for word in words))
        assert "No space" in await use("edit_file", True, path="/tmp/file", old_text="-" * 16,
                                       new_text="x" * 2_000_000)
        assert await use("run_command", command="tr -d . < /tmp/file; wc -c < /tmp/file") == (
            "-" * 16 + "200016\n[exit status 0]")

    session(sentry, script, "--disk", "1M")


def test_a_rollback_brings_back_files_and_variables(sentry):
    async def script(use):
        await use("run_code", code="kept = 1; open('/tmp/file', 'w').write('one')")
        await use("snapshot", name="first")
        for _ in range(2):
            await use("run_code", code="kept = 2; open('/tmp/file', 'w').write('two')")
            await use("rollback", name="first")
            assert await use("run_code", code="kept, open('/tmp/file').read()") == "(1, 'one')\n"
        assert "there are: first" in await use("rollback", True)
        assert "name" in await use("snapshot", True, name="../escape")

    session(sentry, script)
    assert sentry.command("ls", "--quiet").stdout == ""


def test_output_is_bounded_and_says_so(sentry):
    async def script(use):
        text = await use("run_command", command="seq 1000000 | tee /tmp/long")
        assert len(text) < 34000 and "bytes are cut here" in text
        assert text.startswith("1\n") and text.endswith("1000000\n[exit status 0]")
        assert "bytes are cut here" in await use("run_code", code="'a' * 10 ** 6")
        assert (await use("read_file", path="/tmp/long")).endswith("go on with offset 32768]")
        assert await use("read_file", path="/tmp/long", offset=6888888) == "1000000\n"
        assert "not UTF-8 text" in await use("read_file", True, path="/bin/sh")
        await use("run_command", command=r"printf '\211PNG\r\n' > /tmp/picture")
        await use("read_file", path="/tmp/picture")
        assert [image.mime_type for image in use.images] == ["image/png"]

    session(sentry, script)


def test_failures_time_outs_and_the_background(sentry):
    async def script(use):
        assert await use("run_command", True, command="exit 3") == "[exit status 3]"
        assert "killed after" in await use("run_command", True, command="yes", timeout=0.3)
        await use("run_code", code="kept = 1")
        assert "timed out" in await use("run_code", True, code="while True: pass", timeout=0.3)
        assert await use("run_code", code="kept") == "1\n"
        assert "/absent" in await use("read_file", True, path="/absent")
        assert "no parameter allow" in await use("run_command", True, command="true", allow="all")
        assert "command" in await use("run_command", True, command=5)
        log = (await use("run_command", command="echo up; sleep 300", background=True)).split()[-1]
        await use("run_command", command=f"until grep up {log[:-1]}; do sleep 0.01; done")
        log = (await use("run_command", command="echo (", background=True)).split()[-1]
        await use("run_command", command=f"until grep syntax {log[:-1]}; do sleep 0.01; done")

    session(sentry, script)


def test_a_missing_program_is_named_however_long_the_search(sentry):
    async def script(use):
        assert "has no program python3" in await use("run_code", True, code="1")

    path = ":".join(f"/absent/{number:0100}" for number in range(30))
    session(sentry, script, "--env", f"PATH={path}")


def test_bad_lines_and_cancellation(sentry):
    server = sentry.start_command("mcp", "--name", "box", stdin=subprocess.PIPE)

    def send(line):
        print(line if isinstance(line, str) else json.dumps(line), file=server.stdin, flush=True)

    def sleeps():
        return "sleep 300" in sentry.command("ps", "box").stdout

    send({"id": 1, "method": "tools/call",
          "params": {"name": "run_command", "arguments": {"command": "sleep 300"}}})
    for line, code in [("{", -32700), ("[]", -32600), ({"id": 2, "method": "absent"}, -32601),
                       ({"id": 3, "method": "tools/call", "params": {"name": "apply"}}, -32602)]:
        send(line)
        assert json.loads(server.stdout.readline())["error"]["code"] == code
    wait_until(sleeps)
    send({"method": "notifications/cancelled", "params": {"requestId": 1}})
    wait_until(lambda: not sleeps())
    assert server.communicate(timeout=60)[0] == "" and server.returncode == 0


def raw_answers(sentry, *messages):
    lines = "".join(json.dumps(message) + "\n" for message in messages)
    return [json.loads(line) for line in sentry.command("mcp", input=lines).stdout.splitlines()]


def run_command(id, command):
    return {"id": id, "method": "tools/call",
            "params": {"name": "run_command", "arguments": {"command": command}}}


def test_a_batch_has_one_answer(sentry):
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 2}}
    too_long, batch = raw_answers(sentry, [{"method": "notifications/initialized"}], [1] * 101, [
        {"id": 1, "method": "ping"}, run_command(2, "sleep 300"), cancel, 5,
        run_command(3, "echo three"), run_command("4", "echo four")])
    assert too_long["error"]["code"] == -32600
    by_id = {answer.get("id"): answer for answer in batch}
    assert len(batch) == 4 and by_id[1]["result"] == {} and by_id[None]["error"]["code"] == -32600
    assert by_id[3]["result"]["content"][0]["text"].startswith("three")
    assert by_id["4"]["result"]["content"][0]["text"].startswith("four")


def test_an_error_has_its_requests_id_or_none(sentry):
    half, null = raw_answers(sentry, run_command(7, "echo \ud83d"), {"id": None, "method": "ping"})
    assert half["id"] == 7 and "surrogate" in half["error"]["message"]
    assert "id" not in null and null["error"]["code"] == -32600


def test_the_newest_version_needs_capabilities_and_has_no_ping(sentry):
    version = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    whole = version | {"io.modelcontextprotocol/clientCapabilities": {}}
    answers = raw_answers(sentry, {"id": 1, "method": "tools/list", "params": {"_meta": version}},
                          {"id": 2, "method": "ping", "params": {"_meta": whole}})
    assert [answer["error"]["code"] for answer in answers] == [-32602, -32601]
