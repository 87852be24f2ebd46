"""`sentry image import`: the forms of an image, what layers do, and hostile ones."""

import json
import lzma
import os
import random
import resource
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.images import (BASE, INDEX, MANIFEST, Image, Store, digest, directory, file, gzipped,
                            hard_link, layout, member, symlink, tar, tar_of, zstd)
from support.processes import all_below, wait_until

HELLO = tar(file("hello", "hello\n"))


def write_files(top, files):
    for name, data in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(data)
    return top


@pytest.mark.parametrize("make", [
    lambda: Image(BASE, HELLO),
    lambda: Image(BASE, b"", HELLO, compress=zstd),
    lambda: Image(BASE, tar(), HELLO, compress=bytes),
    lambda: Image(BASE, HELLO).behind_index(Image(BASE, architecture="arm64")),
    lambda: tar_of(Image(BASE, HELLO).saved()),
    lambda: gzipped(tar_of(Image(BASE, HELLO).saved())),
], ids=["gzip", "zstd", "plain", "index", "saved", "saved.gz"])
def test_each_form_of_archive(store, make):
    store.add(make())
    assert store.sh("cat /hello") == "hello\n"


def test_a_layout_as_a_directory(store, tmp_path):
    store.do("image", "import", write_files(tmp_path / "oci", Image(BASE, HELLO).layout()), "test")
    assert store.sh("cat /hello") == "hello\n"


@pytest.mark.parametrize("compress", [bytes, gzipped, zstd, lambda x: lzma.compress(x, preset=0)])
def test_a_root_from_a_pipe(store, compress):
    store.do("image", "import", "-", "test", input=compress(BASE), text=False)
    assert store.sh("id") == "uid=0(root) gid=0(root)\n"


def test_gzip_may_have_several_members_and_padding(store):
    store.add(gzipped(BASE[:1000]) + gzipped(b"") + gzipped(BASE[1000:]) + bytes(5000))
    assert store.sh("echo whole") == "whole\n"


@pytest.mark.parametrize("compress", [gzipped, zstd, lzma.compress])
def test_a_root_with_a_changed_byte_is_refused(store, compress):
    packed = bytearray(compress(tar(file("noise", random.Random(0).randbytes(300_000)))))
    packed[100_000] ^= 1
    assert "damaged" in store.refuse(packed)


def test_an_index_gives_its_plainest_image_and_may_list_other_things(store):
    image, demanding = Image(BASE, HELLO), Image(BASE)
    image.blobs |= demanding.blobs
    others = [image.add("application/xml", b"<notes/>"),
              image.add_json(MANIFEST, {}) | {"artifactType": "application/x-signature"}]
    image.manifest = image.add_json(INDEX, {"manifests": [
        *others, demanding.manifest | {"platform": image.platform | {"variant": "v3"}},
        image.manifest | {"platform": image.platform | {"variant": "v1"}}]})
    index = json.dumps({"manifests": [*others, image.manifest]})
    store.add(tar_of(image.layout() | {"index.json": index}))
    assert store.sh("cat /hello") == "hello\n"


def test_a_tag_has_at_most_128_characters(store):
    store.add(HELLO, "test:" + "a" * 128)
    assert "128" in store.refusal("image", "import", store.write(HELLO), "test:" + "a" * 129)


def test_one_of_several_images_is_chosen_by_its_name(store):
    both = tar_of(layout({"one": Image(BASE), "two": Image(BASE, HELLO)}))
    assert "several images (one, two)" in store.refuse(both)
    store.add(both, "test:two")
    assert store.sh("cat /hello", name="test:two") == "hello\n"


def test_owners_modes_links_and_names_survive(caller):
    store = Store(caller)
    store.add(Image(BASE, tar(
        directory("d", mode=0o1770, uid=7, gid=8), file("d/s", "x", mode=0o6755, uid=70000, gid=9),
        hard_link("d/h", "d/s"), symlink("d/l", "../nowhere"), file("d/é", "e"), file("d/-", ""),
        file("d/\udcff", "raw"), member("d/p", tarfile.FIFOTYPE),
        member("d/c", tarfile.CHRTYPE, devmajor=1, devminor=300))))
    assert store.sh("""cd /d; stat -c '%n %A %u:%g %h %Y' . s h l p; stat -c %t:%T c
                       cat é ./- "$(printf '\\377')"; readlink l; [ s -ef h ]""").splitlines() == [
        ". drwxrwx--T 7:8 2 1700000000", "s -rwsr-sr-x 70000:9 2 1700000000",
        "h -rwsr-sr-x 70000:9 2 1700000000", "l lrwxrwxrwx 0:0 1 1700000000",
        "p prw-r--r-- 0:0 1 1700000000", "1:12c", "eraw../nowhere"]


def test_later_layers_replace_and_remove(store):
    lower = tar(*(file(f"t/{name}", "secret-bytes") for name in
                  ["gone", "dir/gone", "opaque/old", "opaque/sub/old", "to-file/x", "to-dir",
                   "both"]),
                file("t/kept", "kept"), hard_link("t/twin", "t/kept"), symlink("t/link", "opaque"))
    upper = tar(file("t/.wh.gone"), file("t/.wh.dir"), file("t/opaque/sub/new"),
                file("t/opaque/.wh..wh..opq"), file("t/to-file"), directory("t/to-dir"),
                file("t/both", "new"), file("t/.wh.both"), file("t/.wh.twin"), file("t/.wh.absent"),
                file("t/link/through"))
    store.add(Image(BASE, lower, upper))
    assert store.sh("cd /t; find * | sort; cat both; stat -c %h kept").split() == [
        "both", "kept", "link", "opaque", "opaque/sub", "opaque/sub/new", "opaque/through",
        "to-dir", "to-file", "new1"]
    assert b"secret-bytes" not in store.files()[0].read_bytes()


def test_the_stored_file_is_erofs(store, tmp_path):
    many = {f"many/{'n' * (i % 200)}{i}": str(i) for i in range(2000)}
    store.add(Image(BASE, tar_of(many),
                    tar(file("x", "x" * 5000, pax_headers={"SCHILY.xattr.user.a": "value"}))))
    subprocess.run(["fsck.erofs", f"--extract={tmp_path}/out", store.files()[0]], check=True)
    assert {f"many/{path.name}": path.read_text()
            for path in (tmp_path / "out/many").iterdir()} == many
    assert sorted(store.sh("for f in /many/*; do read n < $f || echo $n; done").split()) == sorted(
        many.values())


@pytest.mark.parametrize("members, cause", [
    ([file("../x")], '".."'), ([file("a/../../x")], '".."'), ([file("../.wh.x")], '".."'),
    ([file("/etc/x")], "absolute"),
    ([symlink("l", "../.."), file("l/x")], "link out of the image"),
    ([symlink("l", "/var/tmp"), file("l/x")], "outside the image"),
    ([symlink("l", "l"), file("l/x")], "loop"),
    ([hard_link("h", "../x")], '".."'), ([hard_link("h", "/etc/passwd")], "absolute"),
    ([hard_link("h", "absent")], "no file of the image"), ([hard_link("h", "bin")], "no file"),
    ([file("etc/passwd/x")], "through a file"), ([file(".")], "cannot have that name"),
    ([file("n" * 256)], "too long"), ([file("d/" * 1100 + "x")], "deep"),
    ([symlink("l", "")], "empty"), ([file("x", uid=2**32)], "out of range"),
])
def test_hostile_names_are_refused(store, members, cause):
    message = store.refuse(Image(tar(directory("bin"), file("etc/passwd")), tar(*members)))
    assert "layer 2 of 2" in message and cause in message


def test_a_bomb_is_refused(store):
    header = member("zeros", tarfile.REGTYPE, size=1 << 36)[0].tobuf(tarfile.GNU_FORMAT)
    bomb = zstd(header) + zstd(bytes(64 << 20)) * 1024
    assert "decompression bomb" in store.refuse(Image(b"", compress=lambda _: bomb))
    assert "more than once" in store.refuse(Image(HELLO, compress=lambda x: gzipped(gzipped(x))))


@pytest.mark.parametrize("part", ["layer", "configuration", "manifest"])
def test_every_digest_is_checked(store, part):
    image = Image(HELLO)
    name = (image.layers[0] if part == "layer" else getattr(image, part))["digest"]
    image.blobs[name] = image.blobs[name][:30] + b"!" + image.blobs[name][31:]
    message = store.refuse(image)
    assert part in message and f"should be {name}" in message


def test_what_a_layer_unpacks_to_is_checked(store):
    other = tar(file("other"))
    assert f"should be {digest(HELLO)}" in store.refuse(Image(HELLO, compress=lambda _: other))
    assert f"should be {digest(HELLO)}" in store.refuse(
        tar_of(Image(HELLO).saved() | {"0/layer.tar": other}))


@pytest.mark.parametrize("make, cause", [
    (lambda: b"", "not a tar"), (lambda: b"text\n" * 500, "not a tar"),
    (lambda: BASE[:100_000], "damaged"), (lambda: gzipped(BASE)[:100_000], "damaged"),
    (lambda: Image(HELLO, architecture="arm64"), "it is for linux/arm64"),
    (lambda: gzipped(BASE)[:-1], "ends too early"),
    (lambda: Image(tar(file("d/.wh."))), "names no file"),
    (lambda: tar_of({"manifest.json": '[{"Config": "c", "Layers": []}]',
                     "c": '{"rootfs": {"type": "disk"}}'}), 'unknown type "disk"'),
    (lambda: tar_of({"oci-layout": "{}"}), "index.json is missing"),
    (lambda: tar_of({"oci-layout": "{}", "index.json": "{"}), "not JSON"),
    (lambda: tar_of({"oci-layout": "{}", "index.json": json.dumps(
        {"manifests": [{"digest": "sha256:../../x", "size": 1}]})}), "not a SHA-256 digest"),
])
def test_bad_input_is_named(store, make, cause):
    assert cause in store.refuse(make())


def test_a_layout_cannot_link_to_the_hosts_files(store, tmp_path):
    image = Image(HELLO, compress=bytes)
    top = write_files(tmp_path / "oci", image.layout())
    blob = top / "blobs" / digest(HELLO).replace(":", "/")
    blob.symlink_to(blob.rename(tmp_path / "private"))
    assert "leads out of the directory" in store.refusal("image", "import", top, "test")


def test_a_write_that_fails_keeps_the_old_image(store):
    store.add(Image(BASE, HELLO))
    message = store.refusal(
        "image", "import", store.write(Image(BASE, tar(file("big", "x" * (3 << 20))))), "test",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20)))
    if "cannot load the program" in message:
        pytest.skip("the unpacker of this build is larger than the limit")
    assert "cannot write" in message
    assert store.sh("cat /hello") == "hello\n" and len(store.files()) == 1


def test_it_is_confined_and_a_kill_leaves_nothing(store):
    process = store.sentry.start_command("image", "import", "-", "test", stdin=subprocess.PIPE,
                                         text=False)
    process.stdin.write(BASE[:1_000_000])
    process.stdin.flush()
    [unpacker] = [pid for pid in all_below(process.pid) if pid != process.pid]
    status = Path(f"/proc/{unpacker}/status").read_text()
    assert "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
    if os.geteuid() == 0:
        assert os.listdir(f"/proc/{unpacker}/root") == []
        assert os.readlink(f"/proc/{unpacker}/ns/net") != os.readlink("/proc/self/ns/net")
    process.kill()
    process.wait()
    wait_until(lambda: not os.path.exists(f"/proc/{unpacker}/fd/4"))
    assert store.files() == []


def test_several_at_once(store):
    path = store.write(Image(BASE, HELLO))
    imports = [store.sentry.start_command("image", "import", path, "test") for _ in range(4)]
    assert [process.wait() for process in imports] == [0] * 4
    assert store.sh("cat /hello") == "hello\n" and len(store.files()) == 1
