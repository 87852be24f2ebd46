"""No guest waits behind another's trip to the gofer."""

import os
import select
import signal

import pytest

# The first thread reports each of its rounds. The second waits for a line, and then uses the host.
SCRIPT = """
import os, sys, threading, time
def use_the_host():
    sys.stdin.readline()
    started.set()
    os.write(1, b"answer %r\\n" % (OPERATION,))
started, directory = threading.Event(), os.open("/data/directory", os.O_RDONLY)
os.stat("/data/known"), open("/tmp/own", "w").close()
threading.Thread(target=use_the_host).start()
os.write(1, b"ready\\n")
started.wait()
for round in range(20):
    time.sleep(0.002)
    with open("/tmp/own", "w") as own:
        own.write("text")
os.write(1, b"rounds done\\n")
"""


@pytest.mark.parametrize("flag", ["--ro", "--cow"])
@pytest.mark.parametrize("operation, answer", [
    ("os.stat('/data/directory/file').st_size", "4"),
    ("os.listdir(directory)", "['file']"),
    ("os.read(os.open('/data/directory/file', os.O_RDONLY), 9)", "b'text'"),
], ids=["stat", "list", "open"])
def test_others_run_while_the_gofer_does_not_answer(sentry, tmp_path, flag, operation, answer):
    (tmp_path / "data/directory").mkdir(parents=True)
    (tmp_path / "data/directory/file").write_text("text")
    (tmp_path / "data/known").touch()
    box = sentry.create(flag, f"{tmp_path}/data:/data")
    guest = box.start('exec python3 -c "$SCRIPT"', "--env",
                      "SCRIPT=" + SCRIPT.replace("OPERATION", operation))
    gofer = box.host_process("sentry-gofer")
    os.kill(gofer, signal.SIGSTOP)
    try:
        guest.stdin.write("go\n")
        guest.stdin.flush()
        assert select.select([guest.stdout], [], [], 20)[0]
        assert guest.stdout.readline() == "rounds done\n"
    finally:
        os.kill(gofer, signal.SIGCONT)
    assert guest.communicate(timeout=30)[0] == f"answer {answer}\n"


# Each worker checks its own changes while the others' trips are under way, then lists its files.
BUSY_SCRIPT = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
def work(worker):
    for number in range(40):
        directory = f"/data/{number}"
        old, new = f"{directory}/file{worker}", f"{directory}/moved{worker}"
        assert f"file{worker}" in os.listdir(directory)
        assert open(old).read() == f"{number} {worker}"
        if worker % 2:
            with open(old, "a") as file:
                file.write("!")
            os.rename(old, new)
            assert not os.path.exists(old) and f"moved{worker}" in os.listdir(directory)
            assert os.stat(new).st_size == len(open(new).read()) == len(f"{number} {worker}!")
        else:
            for other in range(1, 6, 2):
                os.path.exists(f"{directory}/moved{other}")
with ThreadPoolExecutor(6) as pool:
    list(pool.map(work, range(6)))
print(*{" ".join(sorted(os.listdir(f"/data/{number}"))) for number in range(40)})
"""


@pytest.mark.parametrize("flag", ["--cow", "--rw"])
def test_a_late_reply_never_undoes_what_another_thread_has_changed(sentry, tmp_path, flag):
    for number in range(40):
        (tmp_path / f"data/{number}").mkdir(parents=True)
        for worker in range(6):
            (tmp_path / f"data/{number}/file{worker}").write_text(f"{number} {worker}")
    output = sentry.output(flag, f"{tmp_path}/data:/data", "--", "python3", "-c", BUSY_SCRIPT)
    assert output == "file0 file2 file4 moved1 moved3 moved5\n"
