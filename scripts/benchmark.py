"""Times Tenon beside TensorFlow, ONNX Runtime and OpenVINO, and prints a Markdown table.

Needs the packaged jars, and the conformance folder with its tools' requirements installed.
Models that are missing from MODELS are written there first (about 250 MB).
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("CONFORMANCE", ROOT.parent / "shared" / "conformance")) / "tools"
PEERS = {"tensorflow": "TensorFlow", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
WORKLOADS = [
    "resnet50-b1",
    "resnet50-b8",
    "mobilenet_v2-b1",
    "efficientnet_b0-b1",
    "unet-b1",
    "minilm-b1",
    "minilm-b8",
    "ranker-b256",
    "ranker-b1",
    "square",
]


def time_tenon(cases: Path) -> float:
    replay = [str(ROOT / "scripts" / "replay"), "--time", str(cases)]
    output = subprocess.run(replay, capture_output=True, text=True, check=False)
    figure = re.search(r"median_ms=(\S+)", output.stdout)
    if output.returncode != 0 or figure is None:
        sys.exit(f"Tenon failed on {cases}:\n{output.stdout}{output.stderr}")
    return float(figure[1])


def time_peer(peer: str, cases: Path) -> float | None:
    """None if the peer cannot run the model."""
    command = [sys.executable, str(TOOLS / "time_peers.py"), str(cases), "--peer", peer]
    output = subprocess.run(command, capture_output=True, text=True, check=False)
    return float(output.stdout.split()[-1]) if output.returncode == 0 else None


def median(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return statistics.median(known) if known else None


def row(cases: Path, rounds: int) -> list[str]:
    # Taking turns spreads a noisy spell of the machine over all contestants.
    turns = [[time_tenon(cases), *(time_peer(p, cases) for p in PEERS)] for _ in range(rounds)]
    tenon, *peers = [median(list(figures)) for figures in zip(*turns, strict=True)]
    best = min((figure for figure in peers if figure is not None), default=None)
    ratio = f"{tenon / best:.2f}" if tenon and best else "-"
    return [*("fails" if ms is None else f"{ms:.3g}" for ms in (tenon, *peers)), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, metavar="MODELS")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    print("| workload | Tenon |", " | ".join(PEERS.values()), "| Tenon / fastest peer |")
    print("|---|" + "--:|" * (len(PEERS) + 2))
    for workload in args.workloads:
        cases = args.models / f"{workload}.cases.gz"
        if not cases.exists():
            maker = [sys.executable, str(TOOLS / "make_benchmark_models.py"), str(args.models)]
            subprocess.run([*maker, workload.split("-")[0]], check=True, stdout=sys.stderr)
        print(f"| {workload} |", " | ".join(row(cases, args.rounds)), "|", flush=True)


if __name__ == "__main__":
    main()
