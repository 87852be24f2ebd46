"""Runs code that a model wrote against a project, and applies what it changed if it succeeds.

    python3 run_agent.py PROJECT < code.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

LIMITS = ["--timeout", "30s", "--memory", "512M", "--max-output", "1M"]


def run_agent(project: Path, code: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        report, changes = Path(scratch, "report.json"), Path(scratch, "changes")
        subprocess.run(["sentry", "run", *LIMITS, "--report", report, "--changes", changes,
                        "--", "python3", "-"], cwd=project, input=code, text=True, check=False)

        # The program can exit with any status, so the report says what happened.
        outcome = json.loads(report.read_text())
        if (outcome["reason"], outcome["status"]) != ("exit", 0):
            print(f"failed: {outcome['reason']}, status {outcome['status']}")
            return False
        subprocess.run(["sentry", "diff", changes], cwd=project, check=True)
        return subprocess.run(["sentry", "apply", changes], check=False).returncode == 0


if __name__ == "__main__":
    sys.exit(0 if run_agent(Path(sys.argv[1]), sys.stdin.read()) else 1)
