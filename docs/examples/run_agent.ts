// Runs code that a model wrote against a project, and applies what it changed if it succeeds.
//
//     node run_agent.ts PROJECT < code.js

import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

interface Report {
  status: number;
  reason: "exit" | "signal" | "timeout" | "memory" | "max-output" | "not-started" | "error";
}

const limits = ["--timeout", "30s", "--memory", "512M", "--max-output", "1M"];

function runAgent(project: string, code: string): boolean {
  const scratch = mkdtempSync(join(tmpdir(), "agent-"));
  const report = join(scratch, "report.json");
  const changes = join(scratch, "changes");
  const sentry = (args: string[], input = "") =>
    spawnSync("sentry", args, { cwd: project, input, stdio: ["pipe", "inherit", "inherit"] });

  try {
    sentry(["run", ...limits, "--report", report, "--changes", changes, "--", "node", "-"], code);

    // The program can exit with any status, so the report says what happened.
    const outcome: Report = JSON.parse(readFileSync(report, "utf8"));
    if (outcome.reason !== "exit" || outcome.status !== 0) {
      console.log(`failed: ${outcome.reason}, status ${outcome.status}`);
      return false;
    }
    sentry(["diff", changes]);
    return sentry(["apply", changes]).status === 0;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

process.exitCode = runAgent(process.argv[2], readFileSync(0, "utf8")) ? 0 : 1;
