"""Runs the named fuzzers, or all, with libFuzzer under ASan and UBSan, each inside a sandbox.

A corpus grows in build-fuzz/work/TARGET/corpus. An input that finds a fault is saved beside it.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from tools.common import process
from tools.common.project import FUZZING_BUILD, TOP, build, positive, say
from tools.fuzz.targets import TARGETS, Target

SECONDS_AN_INPUT = 30
SECONDS_TO_LOAD_A_CORPUS = 600
FUNCTION_LINE = re.compile(
    r"^(?:UN)?COVERED_FUNC: hits: \d+ edges: (\d+)/(\d+) (\S+) \S*/src/(\S+):", re.M)
FUNCTION_HEADING = re.compile(r"^[0-9a-f]+ <(\S+)>:$", re.M)
NOISE = re.compile(r"^(#\d+\t|\s*NEW_FUNC|(UN)?COVERED_FUNC|\s+UNCOVERED_PC|INFO:).*\n", re.M)


def workplace(target: Target) -> Path:
    directory = FUZZING_BUILD / "work" / target.name
    if not (directory / "corpus").exists():
        say(f"making seeds for {target.name}")
        target.write_seeds(directory / "corpus")
    return directory


def edges_to_reports(path: str) -> dict[str, int]:
    """For each function of a source file. A check of UBSan's has an edge to its report alone."""
    counts = {}
    for found in FUZZING_BUILD.glob(f"CMakeFiles/layer_*.dir/src/{path}.o"):
        listing = subprocess.check_output(["objdump", "-dr", "--no-show-raw-insn", found],
                                          text=True)
        _, *parts = FUNCTION_HEADING.split(listing)
        for name, code in zip(parts[::2], parts[1::2]):
            counts[name] = code.count("__ubsan_handle_")
    return counts


def hooks(target: Target) -> set[tuple[str, str]]:
    """The path under src/ and the name of each."""
    if not target.hook_stages:
        return set()
    pattern = re.compile(rf"HOOK\((?:{'|'.join(target.hook_stages)}),\s+(\w+)\)")
    return {(str(path.relative_to(TOP / "src")), name) for path in (TOP / "src").rglob("*.c")
            for name in pattern.findall(path.read_text())}


def coverage(target: Target, log: str) -> str:
    def is_source(path: str) -> bool:
        return any(re.match(f"(arch/[^/]+/)?{source}", path) for source in target.sources)

    its_hooks = hooks(target)
    functions = [(int(reached), int(edges), path, name)
                 for reached, edges, name, path in FUNCTION_LINE.findall(log)
                 if is_source(path) or (path, name) in its_hooks]
    reached, edges = (sum(int(function[i]) for function in functions) for i in (0, 1))
    by_path = {path: edges_to_reports(path) for path in {function[2] for function in functions}}
    # A header has no object of its own, and its functions are the same in each that has them.
    anywhere = {name: count for counts in by_path.values() for name, count in counts.items()}
    possible = edges - sum((by_path[path] or anywhere).get(name, 0)
                           for _, _, path, name in functions)
    places = [*target.sources, *(f"the {stage} hooks" for stage in target.hook_stages)]
    return (f"{sum(function[0] > 0 for function in functions)} of {len(functions)} functions and "
            f"{reached} of {possible} edges ({edges} with those to UBSan's reports) in "
            f"{', '.join(places)}")


def fuzz(target: Target, directory: Path, seconds: int) -> tuple[bool, str]:
    """Whether it was clean, and what to print."""
    finished = target.run(FUZZING_BUILD, directory,
                          [f"-max_total_time={seconds}", f"-max_len={target.max_length}",
                           f"-timeout={SECONDS_AN_INPUT}", "-rss_limit_mb=0",
                           "-malloc_limit_mb=512", "-print_coverage=1", "-print_funcs=0",
                           *target.fuzzer_flags, f"-artifact_prefix={directory}/",
                           directory / "corpus"],
                          seconds + SECONDS_TO_LOAD_A_CORPUS)
    (directory / "log").write_text(finished.stderr)
    done = re.search(r"^Done (\d+) runs in (\d+) second", finished.stderr, re.M)
    if finished.ok and done:
        return True, (f"{target.name}: clean for {done[1]} inputs in {done[2]} s; "
                      f"{coverage(target, finished.stderr)}")
    return False, (f"{NOISE.sub('', finished.stderr)[:8000]}\n"
                   f"{target.name}: FAILED with {finished.ending}; see {directory}")


def fuzz_all(targets: list[Target], seconds: int, jobs: int) -> bool:
    # Making seeds may build, and two builds cannot share a directory, so all that comes first.
    places = [(target, workplace(target)) for target in targets]
    all_clean = True
    for is_clean, text in process.in_parallel(lambda place: fuzz(*place, seconds), places, jobs):
        print(text, flush=True)
        all_clean &= is_clean
    return all_clean


def reproduce(target: Target, file: Path) -> bool:
    finished = target.run(FUZZING_BUILD, file.parent, [file], 10 * SECONDS_AN_INPUT,
                          ["--env", "SCRIPT_TRACE=1"])
    print(finished.stderr)
    return finished.ok


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__,
                                     epilog=f"targets: {', '.join(TARGETS)}")
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--seconds", type=positive, default=1200, help="for each (default: 1200)")
    parser.add_argument("--jobs", type=positive, default=1, metavar="N",
                        help="run this many targets at once (default: 1)")
    parser.add_argument("--input", type=Path, metavar="FILE", help="run one target on this alone")
    arguments = parser.parse_args()
    for name in arguments.targets:
        if name not in TARGETS:
            parser.error(f"no target is named {name}; choose from {', '.join(TARGETS)}")
    if arguments.input and (len(arguments.targets) != 1 or not arguments.input.is_file()):
        parser.error("--input needs a file that exists, and one target")

    chosen = [TARGETS[name] for name in dict.fromkeys(arguments.targets or TARGETS)]
    build("sentry")
    build(*(f"fuzz_{target.name}" for target in chosen), directory=FUZZING_BUILD)
    if arguments.input:
        return not reproduce(chosen[0], arguments.input.resolve())
    return not fuzz_all(chosen, arguments.seconds, arguments.jobs)


if __name__ == "__main__":
    sys.exit(main())
