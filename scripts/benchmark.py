"""Reproduces the tables and the chart of docs/performance.md, which also gives the method.

Needs Linux, the packaged jars, and scripts/requirements-benchmarks.txt.
Models that are missing from MODELS are written there first (about 300 MB).
"""

import argparse
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from benchmarking.chart import TITLE, chart
from benchmarking.contestants import ROOT, jar, java_command
from benchmarking.racing import Race, Rules, race
from benchmarking.tables import conditions, line, table

PAGE = ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
# The page's tables: times on the models that the kernels were tuned on, in each precision;
# start-up, memory and the like; and times on other models. Each lies between two markers with its
# name.
PARTS = ["workloads", "bfloat16", "int8", "resources", "untuned"]
# "-b8" is a batch size of 8.
IN_BFLOAT16 = [
    "resnet50-b1",
    "resnet50-b8",
    "mobilenet_v2-b1",
    "efficientnet_b0-b1",
    "unet-b1",
    "minilm-b1",
    "minilm-b8",
]
AVERAGED = [*IN_BFLOAT16, "lstm-b1", "ranker-b256"]
# The last two measure the cost of a call, so they stay out of the mean.
WORKLOADS = [*AVERAGED, "ranker-b1", "square"]
IN_INT8 = ["resnet50-int8", "mobilenet_v2-int8", "efficientnet_b0-int8", "inception_v3-int8"]
FAILS = "fails"
# The classes in java/benchmarks that print the rows of the table `resources`.
PROGRAMS = [
    "FirstResult",
    "ResidentMemory",
    "NewShapes",
    "Callers",
    "IdleCpu",
    "DefaultThreads",
    "GraphSize",
]


def case_file(models: Path, workload: str) -> Path:
    """The file with a workload's inputs and expected results, which is exported if missing."""
    cases = models / f"{workload}.cases.gz"
    if not cases.exists():
        maker = [sys.executable, str(ROOT / "scripts" / "export_models.py"), str(models)]
        subprocess.run([*maker, re.sub(r"-b\d+$", "", workload)], check=True, stdout=sys.stderr)
    return cases


def resource_rows(models: Path, properties: list[str]) -> list[str]:
    """The rows that the programs of java/benchmarks print."""
    java = java_command(jar("tenon"), properties)
    for workload in WORKLOADS:
        case_file(models, workload)
    rows = []
    for program in PROGRAMS:
        command = [*java, f"dev.tenon.benchmarks.{program}", str(models)]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        print(output.stdout, end="", file=sys.stderr)
        rows += output.stdout.splitlines()
        if output.returncode != 0:
            rows.append(line(program, FAILS))
    return rows


def around(part: str) -> tuple[str, str]:
    """The page up to the part's opening marker, and from its closing one."""
    before, opening, rest = PAGE.read_text().partition(f"<!-- {part} -->")
    _, closing, after = rest.partition(f"<!-- /{part} -->")
    if not closing:
        sys.exit(f"{PAGE} lacks the markers <!-- {part} --> and <!-- /{part} -->.")
    return before + opening, closing + after


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", type=Path, metavar="MODELS")
    add("cases", type=Path, nargs="*", metavar="CASES", help="case files or folders, for `untuned`")
    add("-D", dest="properties", action="append", default=[], metavar="KEY=VALUE", help="for Tenon")
    add("--only", nargs="+", choices=PARTS, help="the tables to make")
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME")
    add("--rounds", type=int, default=Rules.rounds, help="turns for each (default: %(default)s)")
    add("--limit", type=float, default=Rules.limit, help="seconds to load (default: %(default)s)")
    add("--write", action="store_true", help="rewrite the page's tables and its chart")
    args = parser.parse_intermixed_args()

    files: list[Path] = []
    for path in args.cases:
        found = [path] if path.is_file() else sorted(path.glob("*.cases.gz"))
        if not found:
            parser.error(f"{path} is no case file, and holds none")
        files += [file.absolute() for file in found]
    args.cases = files
    args.only = args.only or [part for part in PARTS if files or part != "untuned"]
    if "untuned" in args.only and not files:
        parser.error("the table `untuned` needs CASES")
    if args.rounds < 1 or args.limit <= 0:
        parser.error("--rounds and --limit must be positive")
    return args


def main() -> None:
    args = parse_arguments()
    if args.write:
        for part in args.only:
            around(part)  # Fails now, not after minutes of timing.
    where = conditions(args.properties)
    rules = Rules(args.rounds, args.limit, args.properties)
    tenon_failed = False

    def caption(precision: str) -> str:
        return f"Median milliseconds for one run in {precision}, and the error, {where}."

    def measure(files: list[Path], rules: Rules = rules) -> list[Race]:
        nonlocal tenon_failed
        races = []
        for file in files:
            races.append(race(file, rules))
            print(races[-1], file=sys.stderr)
            tenon_failed |= not races[-1].tenon.milliseconds
        return races

    def case_files(workloads: list[str]) -> list[Path]:
        return [case_file(args.models, workload) for workload in workloads]

    def publish(part: str, *paragraphs: str) -> None:
        print(*paragraphs, sep="\n\n", end="\n\n", flush=True)
        if args.write:
            before, after = around(part)
            PAGE.write_text("\n\n".join([before, *paragraphs, after]))

    if "workloads" in args.only:
        races = measure(case_files([name for name in WORKLOADS if name in args.workloads]))
        averaged = [it for it in races if it.workload in AVERAGED]
        paragraphs = [caption("float32"), table(races, averaged)]
        if args.write:
            CHART.write_text(chart({it.workload: it.ratio for it in races if it.ratio}))
            paragraphs.append(f"![{TITLE}]({CHART.name})")
        publish("workloads", *paragraphs)
    if "bfloat16" in args.only:
        races = measure(case_files(IN_BFLOAT16), replace(rules, is_bfloat16=True))
        publish("bfloat16", caption("bfloat16"), table(races, races))
    if "int8" in args.only:
        races = measure(case_files(IN_INT8))
        publish("int8", caption("int8"), table(races, races))
    if "resources" in args.only:
        figures = resource_rows(args.models, args.properties)
        tenon_failed |= any(f"| {FAILS}" in figure for figure in figures)
        heading = [line("measurement", "Tenon"), "|---|--:|"]
        publish("resources", f"Measured {where}.", "\n".join([*heading, *figures]))
    if "untuned" in args.only:
        races = measure(args.cases)
        publish("untuned", caption("float32"), table(races, races))
    if tenon_failed:
        sys.exit("Some of Tenon's measurements failed.")


if __name__ == "__main__":
    main()
