"""The service through the JavaScript SDKs."""

import os
import subprocess
from pathlib import Path

import pytest

from tools.environments import clients


def test_the_javascript_sdks(service):
    if subprocess.check_output(["node", "-p", "process.features.require_module"]) != b"true\n":
        pytest.skip("E2B's SDK needs a Node.js that can require() an ES module: 20.19 or later")
    environment = os.environ | service.variables | {"NODE_PATH": str(clients.node_modules())}
    result = subprocess.run(["node", Path(__file__).with_name("javascript.cjs")], env=environment,
                            capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
