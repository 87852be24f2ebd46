"""What a guest has renamed is its own in a snapshot, whatever the host does to the old paths."""

import subprocess

import pytest

FILES = """mkdir -p src/deep other; echo x > src/x; echo y > src/deep/y; ln -s x src/link
    echo o > other/o; echo a > a; echo b > b; ln -s a link"""
MOVES = ["mv src lib", "mv src lib; echo more >> lib/x; rm lib/deep/y; echo n > lib/n",
         "mv a c; mv link link2", "mv a t; mv b a; mv t b", "mv src t; mv other src; mv t other",
         "mv src/deep other; mv a other/deep; chmod +x other/deep/a"]
DESCRIBE = "find . -printf '%p %y %m %l\\n' | sort; grep -r '' | sort"


def on_host(sentry, script):
    return subprocess.run(["sh", "-ec", script], cwd=sentry.directory, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def succeed(sentry, *arguments):
    result = sentry.command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("moves", MOVES)
def test_they_outlast_an_apply_of_the_same_moves(sentry, moves):
    on_host(sentry, FILES)
    box, snapshot = sentry.create(), f"{sentry.directory}-snapshot"
    seen = box.sh(f"{moves}; {DESCRIBE}")
    changes = succeed(sentry, "diff", "--sandbox", "box")
    succeed(sentry, "snapshot", "box", snapshot)
    assert box.sh(DESCRIBE) == seen
    assert succeed(sentry, "diff", "--sandbox", "box") == changes
    succeed(sentry, "apply", "--sandbox", "box")
    assert on_host(sentry, DESCRIBE) == box.sh(DESCRIBE) == seen
    succeed(sentry, "rollback", "box", snapshot)
    assert box.sh(DESCRIBE) == seen
    assert succeed(sentry, "diff", "--sandbox", "box") == ""


def test_they_outlast_the_hosts_files_while_it_is_suspended(sentry):
    on_host(sentry, FILES)
    box = sentry.create()
    box.sh("mv src lib; mv a c; ln b d")
    succeed(sentry, "suspend", "box")
    on_host(sentry, "rm -r src a b")
    assert box.sh("cat c d lib/link lib/deep/y") == "a\nb\nx\ny\n"


def test_a_masked_file_still_moves_with_its_directory(sentry):
    on_host(sentry, f"{FILES}; echo A=secret > src/.env")
    sentry.create().sh("mv src lib")
    succeed(sentry, "suspend", "box")
    succeed(sentry, "apply", "--sandbox", "box")
    assert on_host(sentry, "cat lib/.env lib/x; ls -d src 2>&1 >/dev/null | wc -l") == \
        "A=secret\nx\n1\n"


def test_a_snapshot_is_refused_if_they_have_no_room(sentry):
    on_host(sentry, "mkdir src; for n in 1 2 3; do head -c 4M /dev/urandom > src/$n; done")
    box = sentry.create("--disk", "10M")
    box.sh("mv src lib")
    result = sentry.command("suspend", "box")
    assert result.returncode == 125 and "they do not fit in --disk" in result.stderr
    assert box.sh("head -c 8M /dev/urandom > new; cat new lib/* | wc -c") == f"{20 << 20}\n"
