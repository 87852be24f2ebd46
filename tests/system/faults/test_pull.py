"""A pull that is killed, or meets a full disk, leaves the old image or the whole new one."""

import random

import pytest

from support.faults import FULL_DISK, Moments, each_shortage, growing_room, rounds
from support.images import BASE, NO_REGISTRY, Image, Store, file, tar
from support.processes import all_below
from support.registries import Mock


@pytest.fixture
def registry():
    server = Mock()
    yield server
    server.shutdown()
    server.server_close()


def publish(registry, version):
    registry.image = Image(BASE, tar(file("version", str(version))), compress=bytes)


def stored_version(store, registry):
    return int(store.sh("cat /version", name=registry.name))


@rounds(4, 200)
def test_a_process_of_a_pull_is_killed(sentry, family, registry, rounds):
    store, chance = Store(sentry), random.Random()
    moments = Moments(chance)
    publish(registry, 0)
    store.do("image", "pull", registry.name)
    for version in range(1, rounds + 1):
        publish(registry, version)
        process = sentry.start_command("image", "pull", registry.name, env=NO_REGISTRY)
        result = moments.interrupt(process, lambda: process.returncode is None and chance.choice(
            [process.pid, *all_below(process.pid)]))
        assert result.returncode in (0, -9) or "cannot pull" in result.stderr
        family.assert_gone()
        allowed = [version] if result.returncode == 0 else [version - 1, version]
        assert stored_version(store, registry) in allowed
        store.do("image", "pull", registry.name)
        assert stored_version(store, registry) == version and len(store.files()) == 1


@each_shortage
def test_the_disk_is_full_under_a_pull(cramped, family, registry, unit, growth):
    store = Store(cramped)
    store.path = cramped.outside(store.path)
    publish(registry, 0)
    store.do("image", "pull", registry.name)
    publish(registry, 1)
    for room in growing_room(growth):
        with cramped.left_with(unit, room):
            result = store.command("image", "pull", registry.name)
        family.assert_gone()
        assert len(store.files()) == 1
        if result.returncode == 0:
            break
        assert result.returncode == 125 and FULL_DISK.search(result.stderr), result.stderr
        assert stored_version(store, registry) == 0
    assert room > 0 and stored_version(store, registry) == 1
