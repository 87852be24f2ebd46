"""--image, and the store's commands."""

import json
import random
import struct
import subprocess
from pathlib import Path

import pytest

from support.images import BASE, Image, Store, directory, file, symlink, tar
from support.registries import make_certificate

PROBE = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/xattr.h>
static sigjmp_buf back;
static void on_fault(int signal) { siglongjmp(back, 1); }
static void show(volatile char *at)
{
    for (volatile int page = 0; page < 3; page++)
        putchar(sigsetjmp(back, 1) ? '!' : at[page * 4096] ?: '0');
    putchar(' ');
}
int main(int count, char **words)
{
    int fd = open(words[1], O_RDONLY), moves = MREMAP_MAYMOVE;
    char value[9] = "", *free_place = mmap(0, 1 << 20, 0, MAP_PRIVATE | MAP_ANON, -1, 0);
    signal(SIGBUS, on_fault);
    show(mmap(0, 3 * 4096, PROT_READ, MAP_SHARED, fd, 0));
    show(mmap(0, 3 * 4096, PROT_READ, MAP_SHARED, fd, 2 * 4096));
    char *own = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    *own = 'w';
    show(own = mremap(own, 4096, 3 * 4096, moves));
    show(mremap(own, 3 * 4096, 4 * 4096, moves | MREMAP_FIXED, free_place));
    getxattr(words[1], "user.note", value, 8);
    puts(value);
}
"""


def test_the_images_settings_apply(store):
    store.add(Image(BASE, Env=["A=image", "B=image", "PATH=/bin"], User="app", WorkingDir="/etc",
                    Entrypoint=["echo", "entry"], Cmd=["command"]))
    run = ("run", "--image", "test")
    assert store.do(*run) == "entry command\n"
    assert store.do(*run, "mine") == "entry mine\n"
    assert sorted(store.do(*run, "--no-entrypoint", "--env", "B=flag", "env").split()) == [
        "A=image", "B=flag", "HOME=/home/app", "PATH=/bin"]
    assert store.sh("id", "--no-entrypoint") == "uid=1000(app) gid=1001(app) groups=50(staff)\n"
    assert store.sh("id; echo $HOME", "--no-entrypoint", "--user", "5") == "uid=5 gid=0(root)\n/\n"
    assert store.do(*run, "--no-entrypoint", "pwd", cwd="/") == "/etc\n"


def test_what_cannot_run_is_named(store):
    store.add(Image(BASE))
    store.add(Image(BASE, User="ghost"), "ghost")
    assert "names none" in store.refusal("run", "--image", "test")
    assert "ghost, who is not in its /etc/passwd" in store.refusal("run", "--image", "ghost", "id")
    assert "--rootfs" in store.refusal("run", "--image", "test", "--rootfs", "/", "id")
    assert "lower case" in store.refusal("run", "--image", "../Test", "id")


def test_only_the_project_is_shown_of_the_host(caller):
    store = Store(caller)
    private = caller.write(caller.home / "private", "#!/bin/sh\necho leaked\n", 0o755)
    caller.write("source", "source\n")
    store.add(Image(BASE, tar(file("root/.profile", "home\n"), file("tmp/left", "tmp\n")),
                    Cmd=[str(private)], WorkingDir=str(caller.home)))
    assert store.sh("cat source ~/.profile /tmp/left; echo new > source; ls /").split() == [
        "source", "home", "tmp", "bin", "dev", "etc", "proc", "root", "sys", "tmp"]
    assert (caller.directory / "source").read_text() == "source\n"
    assert store.command("run", "--image", "test").returncode == 127


def test_writes_stay_in_their_sandbox(store):
    store.add(Image(BASE, tar(directory(".", mode=0o700, uid=5), file("a", "a\n"),
                              file("d/b", mode=0o600), symlink("etc/hosts", "../run/absent"))))
    assert store.sh("echo b >> /a; mv /d /e; cat /a; ls /e") == "a\nb\nb\n"
    assert store.sh("cat /a; ls /d; cat /etc/hosts").startswith("a\nb\n127.0.0.1")
    assert store.sh("cat /d/b || touch /a || echo denied", "--user", "1000") == "denied\n"
    assert store.sh("cat /a; ls /d", "--hide", "/a", "--hide", "/d") == ""


def test_a_set_id_program_has_its_effect_as_the_first(caller):
    store = Store(caller)
    store.add(Image(BASE, tar(file("probe", Path("/usr/bin/id").read_bytes(), mode=0o4755, uid=42),
                              symlink("lib", "usr/lib"), symlink("lib64", "usr/lib64"))))
    assert store.do("run", "--image=test", "--ro=/usr", "--user=7", "/probe", "-u") == "42\n"


def test_an_images_links_cannot_move_a_cover(store, tmp_path):
    (tmp_path / "data/private").mkdir(parents=True)
    (tmp_path / "data/private/key").touch()
    store.add(Image(BASE, tar(symlink("data", "m/loop"), symlink("m/loop", "."))))
    assert store.sh("find /m", "--cow", "data:/data", "--tmpfs", "/data/private").split() == [
        "/m", "/m/private"]


def test_the_runs_authorities_take_the_place_of_the_images(store, tmp_path):
    store.add(Image(BASE, Env=["SSL_CERT_FILE=/image", "PIP_CERT=/image"]))
    result = store.sentry.shell("echo $SSL_CERT_FILE $PIP_CERT", "--image", "test", "--env",
                                "PIP_CERT=/flag", "--ca-file", make_certificate(tmp_path)[0],
                                "--allow-host", "unused.test")
    assert result.stdout == "/run/sentry/ca-bundle.pem /flag\n"


@pytest.mark.parametrize("platform", ["seccomp", "ptrace"])
def test_a_mapping_ends_with_its_file(store, tmp_path, platform):
    subprocess.run(["cc", "-static", "-xc", "-", "-o", tmp_path / "probe"], input=PROBE, text=True,
                   check=True)
    data = "a" * 4096 + "b"
    (tmp_path / "mapped").write_text(data)
    on_linux = subprocess.check_output([tmp_path / "probe", tmp_path / "mapped"], text=True)
    assert on_linux == "ab! !!! wb! wb! \n"
    store.add(Image(BASE, tar(file("mapped", data, pax_headers={"SCHILY.xattr.user.note": "kept"}),
                              file("next", "S" * 20000, mode=0o600))))
    assert store.sh("./probe /mapped", "--platform", platform) == "ab! !!! wb! wb! kept\n"


def test_an_image_in_use_is_not_removed(store):
    store.add(Image(BASE, tar(file("version", "1\n")), Env=["A=image"], Entrypoint=["false"]))
    box = store.sentry.create("--image", "test")
    assert "in use" in store.refusal("image", "rm", "test")
    assert store.do("image", "prune", "--all") == ""
    store.add(Image(BASE, tar(file("version", "2\n"))))
    assert box.sh("cat /version; echo $A") == "1\nimage\n"
    assert store.sh("cat /version") == "2\n"


def test_ls_rm_and_prune(store):
    image = Image(tar(file("x")))
    for name in ["test", "docker.io/library/other:1", "localhost:5000/a/b"]:
        store.add(image, name)
    assert store.names() == ["other:1", "test:latest", "localhost:5000/a/b:latest"]
    listed = json.loads(store.do("image", "ls", "--json"))
    assert listed["version"] == 1 and listed["images"][0]["id"] == image.configuration["digest"]
    assert image.configuration["digest"][7:19] in store.do("image", "ls")
    assert store.do("image", "prune") == ""
    store.do("image", "rm", "library/test:latest")
    assert "there is no image test:latest" in store.refusal("image", "rm", "test")
    assert len(store.do("image", "prune", "--all").split()) == 2 and store.files() == []


def rewrite(path, change):
    data = bytearray(path.read_bytes())
    change(data)
    path.chmod(0o600)
    path.write_bytes(data)


@pytest.mark.parametrize("offset, cause", [(0, "damaged"), (16, "later sentry"), (1024, "damaged")])
def test_a_damaged_or_later_image_is_refused(store, offset, cause):
    store.add(Image(BASE))
    rewrite(store.files()[0], lambda data: struct.pack_into("B", data, offset, 9))
    assert cause in store.refusal("run", "--image", "test", "true")
    store.do("image", "rm", "test")


def test_a_directory_within_itself_is_an_error(store):
    store.add(Image(BASE, tar(directory("z"), directory("z/loop"))))

    def name_it_as_dot(data):
        entries = data.rindex(b"...loop") - 3 * 12
        data[entries + 24:entries + 32] = data[entries:entries + 8]

    rewrite(store.files()[0], name_it_as_dot)
    assert "Too many levels of symbolic links" in store.sh("! ls /z/loop 2>&1")


@pytest.mark.parametrize("seed", range(6))
def test_damaged_metadata_gives_errors_and_no_crash(store, seed):
    xattr = {"SCHILY.xattr.user.a": "b"}
    store.add(Image(BASE, tar(*(file(f"z/{i % 7}/{i}", "x", pax_headers=xattr)
                                for i in range(300)))))

    def damage(data):
        blocks, table = struct.unpack_from("II", data, 1024 + 36)
        chance = random.Random(seed)
        for _ in range(300):
            data[chance.randrange((table + 1) * 4096, (table + 7) * 4096)] = chance.randrange(256)
            data[(blocks - 1 - chance.randrange(7)) * 4096 + chance.randrange(700)] ^= 1

    rewrite(store.files()[0], damage)
    script = "find /z -maxdepth 4 -type f -size -9 -exec cat {} + > /dev/null; rm -r /z; echo done"
    assert store.sh(f"set +e; {script}") == "done\n"
