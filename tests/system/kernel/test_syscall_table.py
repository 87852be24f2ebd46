"""The system call table, its refusals, and the trace that it drives."""

import errno
import json
import re
import subprocess
import sys

import pytest

# x86-64's own numbers, then those that all architectures share.
CALL_NUMBERS = [*range(0, 337), *range(424, 472)]
PRINT_ERRORS = """
import ctypes, sys
libc = ctypes.CDLL(None, use_errno=True)
for number in sys.argv[1:]:
    result = libc.syscall(ctypes.c_long(int(number)), 0, 0, 0, 0, 0, 0)
    print(ctypes.get_errno() if result == -1 else 0)
"""
# The host may let these pass every seccomp filter.
PROBE_CALLS = {"uretprobe": 335, "uprobe": 336}
# Gives ENOSYS for the call that is named, if the host lets a filter do so.
INSTALL_FILTER = """
import ctypes, errno, struct, sys
LOAD_NUMBER, IF_EQUAL, RETURN, ERRNO, ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7fff0000
SET_DUMPABLE, SET_SECCOMP, SET_NO_NEW_PRIVS, MODE_FILTER = 4, 22, 38, 2
rules = ctypes.create_string_buffer(struct.pack(
    "HBBI" * 4, LOAD_NUMBER, 0, 0, 0, IF_EQUAL, 0, 1, int(sys.argv[1]),
    RETURN, 0, 0, ERRNO | errno.ENOSYS, RETURN, 0, 0, ALLOW))
prctl = ctypes.CDLL(None).prctl
assert prctl(SET_DUMPABLE, 0) == prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, MODE_FILTER, struct.pack("HP", 4, ctypes.addressof(rules))) == 0
"""


@pytest.fixture
def table(sentry):
    report = json.loads(sentry.command("syscalls", "--json").stdout)
    assert report["version"] == 1
    return report["syscalls"]


def errors_of(sentry, numbers):
    output = sentry.output("--", "python3", "-c", PRINT_ERRORS, *map(str, numbers))
    return list(map(int, output.split()))


def test_every_number_has_a_decision(table):
    assert [row["number"] for row in table] == CALL_NUMBERS


def test_every_gap_is_explained(table):
    assert {row["support"] for row in table} == {"full", "partial", "refused"}
    assert [row["name"] for row in table if row["support"] != "full" and not row.get("note")] == []


def test_most_calls_are_implemented(table):
    assert sum(row["support"] != "refused" for row in table) >= 240


def test_the_text_lists_the_same_calls(sentry, table):
    lines = re.findall(r"^ *(\d+) +(\w+) +(full|partial|refused)\b",
                       sentry.command("syscalls").stdout, re.M)
    assert lines == [(str(row["number"]), row["name"], row["support"]) for row in table]


def test_a_refused_call_gives_the_declared_error(sentry, table):
    refused = [row for row in table
               if row["support"] == "refused" and row["name"] not in PROBE_CALLS]
    assert {"bpf", "io_uring_setup", "userfaultfd", "perf_event_open", "keyctl", "init_module",
            "kexec_load"} <= {row["name"] for row in refused}
    assert (errors_of(sentry, [row["number"] for row in refused])
            == [getattr(errno, row["errno"]) for row in refused])


@pytest.mark.parametrize("name, number", PROBE_CALLS.items())
def test_a_probe_call_is_refused_as_far_as_the_host_allows(sentry, name, number):
    def outcome(*flags):
        result = sentry.run(*flags, "--", "python3", "-c", PRINT_ERRORS, str(number))
        return result.returncode, result.stdout

    host = subprocess.run([sys.executable, "-c", INSTALL_FILTER + PRINT_ERRORS, str(number)],
                          text=True, stdout=subprocess.PIPE)
    assert host.returncode <= 0
    filtered = (128 - host.returncode if host.returncode else 0, host.stdout)
    refused, denied = (0, f"{errno.ENOSYS}\n"), (0, f"{errno.EPERM}\n")
    assert outcome() == filtered
    assert outcome("--platform", "ptrace") == refused
    assert outcome("--platform", "ptrace", "--deny-syscall", name) == denied
    if filtered == refused:
        assert outcome("--deny-syscall", name) == denied
    else:
        result = sentry.run("--deny-syscall", name, "true")
        assert result.returncode == 125 and "use --platform ptrace" in result.stderr


def test_a_number_that_is_no_call_gives_enosys(sentry):
    numbers = [337, 423, 472, 511, 512, 100_000, -1, -2]
    assert errors_of(sentry, numbers) == [errno.ENOSYS] * len(numbers)


def trace_of(sentry, code):
    result = sentry.run("--strace", "--", "python3", "-S", "-c", f"import os, time\n{code}")
    assert result.returncode == 0, result.stderr[-2000:]
    return result.stderr


def test_a_trace_decodes_arguments_and_results(sentry):
    trace = trace_of(sentry, """
os.access("/no/such file", os.F_OK)
reader, writer = os.pipe()
os.write(writer, b"hello")
os.read(reader, 99)
os.open("made", os.O_WRONLY | os.O_CREAT, 0o640)
os.wait() if os.fork() else os._exit(7)
""")
    for expected in ['[2] access("/no/such file", 0) = -1 ENOENT (No such file or directory)',
                     '[2] write(4, "hello", 5) = 5',
                     '[2] read(3, "hello", 99) = 5',
                     '[2] openat(AT_FDCWD, "made", O_WRONLY|O_CREAT|O_CLOEXEC, 0640) = 5',
                     "[3] exit_group(7) = ?"]:
        assert expected in trace.splitlines()
    assert "pipe2([3, 4], " in trace
    assert "{exited with 7}" in trace


def test_a_trace_shows_a_call_while_it_blocks(sentry):
    assert re.search(r"^\[2\] clock_nanosleep\(CLOCK_MONOTONIC, .* <blocked>$",
                     trace_of(sentry, "time.sleep(0.3)"), re.M)


def test_a_trace_marks_what_is_unsupported(sentry):
    trace = trace_of(sentry, "import ctypes; ctypes.CDLL(None).syscall(321, 0, 0, 0)")
    assert re.search(r"^\[2\] bpf\(.*\) = -1 ENOSYS .* <unsupported>$", trace, re.M)


def test_a_guest_cannot_forge_trace_lines_or_move_the_cursor(sentry):
    trace = trace_of(sentry, r'os.access(b"\x1b[2J\n[9] forged\xff", 0)')
    assert r'access("\x1b[2J\n[9] forged\xff", 0)' in trace
    assert "\x1b" not in trace and "\n[9]" not in trace


def test_a_trace_survives_bad_pointers_and_long_data(sentry):
    trace = trace_of(sentry, """
import ctypes
ctypes.CDLL(None).access(ctypes.c_void_p(16), 0)
os.write(os.open("/dev/null", os.O_WRONLY), b"x" * 100000)
""")
    assert "access(0x10, 0) = -1 EFAULT" in trace
    assert f'"{"x" * 48}"..., 100000) = 100000' in trace
