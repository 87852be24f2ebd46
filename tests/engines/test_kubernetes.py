"""Pods with our RuntimeClass, under a real kubelet, API server and containerd."""

import contextlib
import json
import secrets
import ssl
import urllib.request
from pathlib import Path

import pytest

import rig
from rig import HTTPD, IMAGE, MEMORY_HOG, PAGE, Tool

pytestmark = pytest.mark.kubernetes

PROGRAMS = rig.BUILD / "kubernetes/bin"
STATE = Path("/var/lib/cluster")
NODE_ADDRESS = "10.99.0.1"
SERVER = "https://127.0.0.1:6443"
PODS = "/api/v1/namespaces/default/pods"
TOKEN = secrets.token_hex(16)

CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
"""
NETWORK = {"cniVersion": "1.0.0", "name": "pods", "plugins": [
    {"type": "bridge", "bridge": "cni0", "isGateway": True,
     "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
KUBECONFIG = {
    "apiVersion": "v1", "kind": "Config", "current-context": "rig",
    "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
    "clusters": [{"name": "rig", "cluster": {"server": SERVER, "insecure-skip-tls-verify": True}}],
    "users": [{"name": "rig", "user": {"token": TOKEN}}]}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs", "failSwapOn": False, "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False, "imageGCHighThresholdPercent": 100, "resolvConf": "",
    "evictionHard": {"memory.available": "10Mi"}, "runtimeRequestTimeout": "10m",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"}}


def api(path, body=None, method=None):
    """The text of the answer, or "" on failure. kubectl takes seconds to start when emulated."""
    request = urllib.request.Request(SERVER + path, body and body.encode(), method=method, headers={
        "Authorization": f"Bearer {TOKEN}", "Content-Type": "application/yaml"})
    try:
        with urllib.request.urlopen(request, context=ssl._create_unverified_context(),
                                    timeout=120) as response:
            return response.read().decode()
    except OSError as error:
        assert body is None, f"{error} {error.read() if hasattr(error, 'read') else ''}"
        return ""


def configure():
    for command in ("link add node type dummy", f"address add {NODE_ADDRESS}/24 dev node",
                    "link set node up"):
        Tool("ip")(*command.split())
    rig.write("/etc/containerd/config.toml", CONTAINERD + rig.snippet("containerd.toml"))
    rig.write("/etc/cni/net.d/pods.conflist", json.dumps(NETWORK))
    rig.write(STATE / "kubeconfig", json.dumps(KUBECONFIG))
    rig.write(STATE / "kubelet.json", json.dumps(KUBELET))
    rig.write(STATE / "tokens", f"{TOKEN},admin,1,system:masters\n")
    Tool("openssl")("ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", STATE / "key")


@pytest.fixture(scope="module")
def kubectl():
    if not PROGRAMS.exists():
        pytest.skip("Kubernetes is not unpacked; run ./dev test kubernetes")
    configure()
    etcd = "http://127.0.0.1:2379"
    ctr = Tool("ctr", "--namespace=k8s.io")
    with contextlib.ExitStack() as daemons:
        def start(*command, ready):
            daemons.enter_context(rig.daemon(*command, ready=ready))

        start(PROGRAMS / "etcd", f"--data-dir={STATE}/etcd", f"--listen-client-urls={etcd}",
              f"--advertise-client-urls={etcd}", ready=lambda: rig.fetch(f"{etcd}/health"))
        start("containerd", ready=lambda: ctr.succeeds("version"))
        ctr("images", "import", rig.IMAGE_ARCHIVE)
        start(PROGRAMS / "kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={STATE}/certs",
              "--bind-address=127.0.0.1", f"--advertise-address={NODE_ADDRESS}",
              f"--token-auth-file={STATE}/tokens", "--authorization-mode=AlwaysAllow",
              "--service-cluster-ip-range=10.96.0.0/24", f"--service-account-key-file={STATE}/key",
              f"--service-account-signing-key-file={STATE}/key",
              "--service-account-issuer=https://rig.test", "--enable-priority-and-fairness=false",
              "--disable-admission-plugins=ServiceAccount",
              "--kubelet-preferred-address-types=InternalIP", ready=lambda: api("/readyz") == "ok")
        start(PROGRAMS / "kubelet", f"--config={STATE}/kubelet.json", f"--node-ip={NODE_ADDRESS}",
              f"--kubeconfig={STATE}/kubeconfig",
              ready=lambda: "KubeletReady" in api("/api/v1/nodes/rig"))
        api("/apis/node.k8s.io/v1/runtimeclasses", rig.snippet("runtimeclass.yaml"))
        yield Tool(PROGRAMS / "kubectl", f"--kubeconfig={STATE}/kubeconfig")


def container(name, *command, **more):
    return {"name": name, "image": IMAGE, "imagePullPolicy": "Never", "command": command,
            "volumeMounts": [{"name": "shared", "mountPath": "/shared"}], **more}


def status():
    return json.loads(api(f"{PODS}/pair") or "{}").get("status", {})


def state(name, kind):
    """Waits until the container is "running" or "terminated"."""
    def reached():
        states = {each["name"]: each["state"] for each in status().get("containerStatuses", [])}
        assert kind == "terminated" or "terminated" not in states.get(name, {}), states
        return states.get(name, {}).get(kind)

    return rig.wait_for(reached, status)


CLIENT = """until wget -qO- 127.0.0.1 2>/dev/null; do sleep 1; done
cat /shared/file; ls /private; exit 4"""


@pytest.fixture(scope="module")
def pod(kubectl):
    """A server, a client that ends with a code, and one more that outgrows its memory."""
    api(PODS, json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pair"}, "spec": {
        "runtimeClassName": "runsc-c", "nodeName": "rig", "restartPolicy": "Never",
        "dnsPolicy": "Default", "terminationGracePeriodSeconds": 1,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": "shared", "emptyDir": {}}],
        "containers": [
            container("web", "sh", "-c",
                      f"touch /private; echo shared >/shared/file; exec {' '.join(HTTPD)}"),
            container("client", "sh", "-c", CLIENT),
            container("hog", "sh", "-c", MEMORY_HOG, resources={"limits": {"memory": "48Mi"}})]}}))
    state("web", "running")


def test_a_container_ends_with_its_own_code(pod):
    assert state("client", "terminated")["exitCode"] == 4


def test_the_logs_show_a_shared_localhost_and_volume_and_separate_roots(pod):
    state("client", "terminated")
    assert sorted(api(f"{PODS}/pair/log?container=client").splitlines()) == [
        PAGE.strip(), "ls: /private: No such file or directory", "shared"]


def test_a_container_past_its_memory_is_oomkilled_alone(pod):
    ended = state("hog", "terminated")
    assert (ended["reason"], ended["exitCode"]) == ("OOMKilled", 137)
    assert rig.fetch(f"http://{status()['podIP']}/") == PAGE


def test_exec_enters_the_named_container(pod, kubectl):
    done = kubectl.attempt("exec", "-i", "pair", "-c", "web", "--", "sh", "-c",
                           "cat; ls /private; cat /proc/version; exit 5", input="in\n")
    assert (done.returncode, done.stdout.splitlines()[:2]) == (5, ["in", "/private"]), done.stderr
    assert done.stdout.endswith(Path("/proc/version").read_text()) != rig.IS_OURS


def test_deletion_leaves_nothing(pod):
    def left():
        return [trace for trace in rig.traces()
                if any(word in trace for word in ("/run/runsc-c/k8s.io/", "shim", "/kubelet/pods/",
                                                  "veth", "/pod", " runsc-c", "/run/netns/"))]

    assert left()
    api(f"{PODS}/pair", method="DELETE")
    rig.wait_for(lambda: '"pair"' not in (api(PODS) or '"pair"'), status)
    rig.wait_for(lambda: not left(), left)
