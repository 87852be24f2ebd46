"""`sentry image pull`, from servers that the tests start on the loopback."""

import json
import socket
import ssl
import subprocess
import time
import urllib.request

import pytest

from support.images import BASE, Image, Store, file, tar, zstd
from support.processes import wait_until
from support.registries import LOGIN, Mock, make_certificate, signed_token

HELLO = tar(file("hello", "hello\n"))


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"), "*.example.test", "example.test",
                            "other.test", "*.docker.io", "gitlab.com", "*.gitlab.com")


@pytest.fixture
def serve():
    servers = []
    yield lambda *arguments, **options: servers.append(Mock(*arguments, **options)) or servers[-1]
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def registry(serve):
    return serve(Image(BASE, HELLO))


def docker_settings(store, **settings):
    directory = store.sentry.directory / "docker"
    directory.mkdir()
    (directory / "config.json").write_text(json.dumps(settings))
    return {"DOCKER_CONFIG": str(directory)}


def logged_in(store, host):
    return docker_settings(store, auths={f"https://{host}/v2/": {"auth": LOGIN.split()[1]}})


def test_run_pulls_what_is_missing_and_pull_brings_it_up_to_date(store, registry):
    assert "there is no image" in store.refusal("run", "--explain", "--image", registry.name)
    assert store.sh("cat /hello", name=registry.name) == "hello\n"
    registry.requests.clear()
    store.sh("true", name=registry.name)
    assert registry.requests == []
    store.do("image", "pull", registry.name)
    assert len(registry.requests) == 2
    registry.image = Image(BASE, tar(file("hello", "new\n")), compress=zstd).behind_index(
        Image(architecture="arm64"))
    store.do("image", "pull", registry.name)
    assert store.sh("cat /hello", name=registry.name) == "new\n"
    assert store.do("image", "prune") == f"{registry.name}:latest\n"


def test_digests_are_checked(store, registry):
    image = registry.image
    pinned = f"{registry.name}@{image.manifest['digest']}"
    assert store.sh("cat /hello", name=pinned) == "hello\n"
    store.do("image", "rm", pinned)
    image.blobs[image.manifest["digest"]] += b" "
    assert "the manifest: its digest is" in store.refusal("image", "pull", pinned)
    image.blobs[image.layers[1]["digest"]] += b" "
    assert "longer than its stated" in store.refusal("image", "pull", registry.name)
    assert store.files() == []


def test_a_registrys_words_stay_text(store, registry):
    message = store.refusal("image", "pull", f"{registry.name}:absent")
    assert "answered 404: manifest unknown" in message and "\x1b" not in message


def test_tokens_and_stored_credentials(store, registry):
    registry.require_token(registry.url)
    assert "docker login" in store.refusal("image", "pull", registry.name)
    store.do("image", "pull", registry.name, env=logged_in(store, registry.host))
    assert "/token?service=test&scope=repository%3Aapp%3Apull" in [
        request.path for request in registry.requests]


@pytest.mark.parametrize("user, secret", [("me", "pass word"), ("<token>", "fresh")])
def test_a_credential_helper(store, registry, tmp_path, user, secret):
    helper = tmp_path / "docker-credential-test"
    answer = json.dumps({"Username": user, "Secret": secret})
    helper.write_text(
        f"#!/bin/sh\nread host; [ $1.$host = get.{registry.host} ] && echo '{answer}'")
    helper.chmod(0o755)
    registry.require_token(registry.url)
    settings = docker_settings(store, credsStore="absent", credHelpers={registry.host: "test"})
    store.do("image", "pull", registry.name, env=settings | {"PATH": str(tmp_path)})


def test_credentials_go_to_no_other_host(store, registry, serve):
    other, settings = serve(registry.image, address="127.0.0.2"), logged_in(store, registry.host)

    def redirect(request):
        if request.headers["Authorization"] != LOGIN:
            return request.answer(401, WWW_Authenticate='Basic realm="test"')
        return "/blobs/" in request.path and request.answer(307, Location=other.url + request.path)

    registry.interfere = redirect
    store.do("image", "pull", registry.name, env=settings)
    other.require_token(registry.url)
    message = store.refusal("image", "pull", registry.name, env=settings)
    assert f"{other.host} answered 401" in message
    registry.require_token(other.url)
    assert "kept from 127.0.0.2" in store.refusal("image", "pull", registry.name, env=settings)
    assert other.requests and other.authorizations() == set()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_goes_on(store, registry, resumes):
    layer, ranges = registry.image.layers[0]["digest"], []

    def interfere(request):
        if not request.path.endswith(layer):
            return False
        ranges.append(request.headers["Range"])
        data = request.content()
        if len(ranges) == 1:
            return request.answer(200, data, cut_at=5000)
        return resumes and request.answer(206, data[5000:],
                                          Content_Range=f"bytes 5000-{len(data) - 1}/{len(data)}")

    registry.interfere = interfere
    assert store.sh("cat /hello", name=registry.name) == "hello\n"
    assert ranges == [None, "bytes=5000-"]


def test_retry_after(store, registry):
    registry.interfere = lambda request: request.answer(429, Retry_After=3600)
    assert "try again in 3600 s" in store.refusal("image", "pull", registry.name)
    registry.interfere = lambda request: len(registry.requests) == 2 and request.answer(
        503, Retry_After=1)
    start = time.monotonic()
    store.do("image", "pull", registry.name)
    assert time.monotonic() - start >= 1


def test_a_failure_amid_a_layer_is_named_and_leaves_nothing(store, registry):
    def interfere(request):
        if request.headers["Range"]:
            return request.answer(403)
        return len(request.content()) > 5000 and request.answer(200, request.content(), cut_at=5000)

    registry.interfere = interfere
    assert "answered 403" in store.refusal("image", "pull", registry.name)
    registry.interfere = lambda request: request.answer(302, Location="again")
    assert "redirects more than" in store.refusal("image", "pull", registry.name)
    assert store.files() == []


def test_tls_through_the_proxy(store, serve, tls):
    registry, proxy = serve(Image(BASE), tls), serve()
    proxy.tunnel_to = registry.server_address
    pull = ("image", "pull", "registry.example.test/app")
    settings = logged_in(store, "registry.example.test") | {"HTTPS_PROXY": proxy.url}
    assert "is not trusted" in store.refusal(*pull, env=settings)
    settings["SSL_CERT_FILE"] = str(tls[0])
    assert "mismatch" in store.refusal("image", "pull", "wrong.test/app", env=settings)
    registry.require_token("https://other.test")
    assert "kept from other.test" in store.refusal(*pull, env=settings)
    registry.require_token(proxy.url)
    assert "without TLS" in store.refusal(*pull, env=settings)
    assert registry.authorizations() == set()
    registry.require_token("https://registry.example.test")
    store.do(*pull, env=settings)
    assert "registry.example.test:443" in [request.path for request in proxy.requests]


@pytest.fixture
def everywhere(serve, tls):
    """A mock that plays every host, and the variables that lead each connection to it."""
    registry, proxy = serve(Image(BASE), tls), serve()
    proxy.tunnel_to = registry.server_address
    return registry, {"HTTPS_PROXY": proxy.url, "SSL_CERT_FILE": str(tls[0])}


def test_the_roots_are_those_of_the_named_file_alone_and_all_of_them(store, everywhere, tls):
    settings, roots = everywhere[1], store.sentry.directory / "roots.pem"
    settings["SSL_CERT_FILE"] = str(roots)
    pull = ("image", "pull", "registry.example.test/app")
    assert f"SSL_CERT_FILE {roots}: No such file" in store.refusal(*pull, env=settings)
    roots.write_text("")
    assert "expected whole certificates" in store.refusal(*pull, env=settings)
    damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    roots.write_text(damaged + tls[0].read_text())
    store.do(*pull, env=settings)


@pytest.mark.parametrize("service", ["auth.example.test", "example.test"])
def test_a_neighbour_gets_the_credentials_only_once_it_is_named(store, everywhere, service):
    registry, settings = everywhere
    settings |= logged_in(store, "registry.example.test")
    registry.require_token(f"https://{service}")
    pull, pair = ("image", "pull", "registry.example.test/app"), f"registry.example.test={service}"
    for others in ("", f"other.test={service}", f"{pair}:8443", "docker.io=auth.example.test"):
        message = store.refusal(*pull, env=settings | {"SENTRY_TOKEN_SERVICES": others})
        assert message.endswith(f"set SENTRY_TOKEN_SERVICES={pair}\n")
    assert registry.authorizations() == set()
    assert "expected REGISTRY=HOST" in store.refusal(
        *pull, env=settings | {"SENTRY_TOKEN_SERVICES": service})
    store.do(*pull, env=settings | {"SENTRY_TOKEN_SERVICES": f"a.test=b.test, {pair}"})


@pytest.mark.parametrize("host, service", [("docker.io", "auth.docker.io"),
                                           ("registry.gitlab.com", "gitlab.com")])
def test_the_token_services_of_public_registries_are_known(store, everywhere, host, service):
    registry, settings = everywhere
    registry.require_token(f"https://{service}")
    store.do("image", "pull", f"{host}/team/app", env=settings | logged_in(store, host))


def push(image, url, token, certificate):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate)))

    def send(method, address, data=b"", kind="application/octet-stream"):
        return opener.open(urllib.request.Request(
            address, data, {"Authorization": f"Bearer {token}", "Content-Type": kind},
            method=method))

    for blob in [image.configuration, *image.layers]:
        place = send("POST", f"{url}/blobs/uploads/").headers["Location"]
        send("PUT", f"{place}&digest={blob['digest']}", image.blobs[blob["digest"]])
    send("PUT", f"{url}/manifests/1", image.blobs[image.manifest["digest"]],
         image.manifest["mediaType"])


@pytest.fixture
def debians_registry(serve, tls, tmp_path):
    """Its host, with TLS and tokens. It has the image team/app:1."""
    token, tokens = signed_token(*tls, "team/app"), serve(None, tls)
    tokens.require_token(tokens.url, token)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = "{}:{}".format(*probe.getsockname())
    (tmp_path / "registry.yml").write_text(json.dumps({
        "version": 0.1, "storage": {"inmemory": {}},
        "http": {"addr": host, "tls": {"certificate": str(tls[0]), "key": str(tls[1])}},
        "auth": {"token": {"realm": f"{tokens.url}/token", "service": "test", "issuer": "test",
                           "rootcertbundle": str(tls[0])}}}))
    log = tmp_path / "log"
    with log.open("w") as output, subprocess.Popen(
            ["docker-registry", "serve", tmp_path / "registry.yml"], stderr=output) as server:
        try:
            wait_until(lambda: "listening on" in log.read_text())
            push(Image(BASE, HELLO), f"https://{host}/v2/team/app", token, tls[0])
            yield host
        finally:
            server.kill()


def test_debians_registry(caller, debians_registry, tls):
    store, name = Store(caller), f"{debians_registry}/team/app:1"
    caller.write(caller.home / f".docker/certs.d/{debians_registry}/ca.crt", tls[0].read_text())
    assert "answered 401" in store.refusal("image", "pull", name)
    caller.write(caller.home / ".docker/config.json",
                 json.dumps({"auths": {debians_registry: {"auth": LOGIN.split()[1]}}}))
    assert store.sh("cat /hello", name=name) == "hello\n"
