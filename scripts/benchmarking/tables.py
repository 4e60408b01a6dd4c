"""Lays the figures of races out in Markdown."""

import importlib.metadata
import platform
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarking.contestants import CORES
from benchmarking.peers import PEERS
from benchmarking.racing import Race


def table(races: list[Race], averaged: list[Race]) -> str:
    """`averaged` are the first of the races; their geometric mean follows them."""
    peers = [title(peer.name) for peer in races[0].peers]
    lines = [
        line("workload", "Tenon", *peers, "Tenon / fastest peer"),
        "|---|" + "--:|" * (len(peers) + 2),
        *map(row, averaged),
    ]
    if ratios := [race.ratio for race in averaged if race.ratio is not None]:
        label = f"**geometric mean of the {len(ratios)} ratios above**"
        mean = f"**{statistics.geometric_mean(ratios):.2f}**"
        lines.append(line(label, *[""] * (len(peers) + 1), mean))
    return "\n".join([*lines, *map(row, races[len(averaged) :])])


def row(race: Race) -> str:
    return line(race.workload, *map(str, [race.tenon, *race.peers]), race.shown_ratio)


def conditions(properties: Sequence[str]) -> str:
    """The machine and Tenon's settings, to end a sentence with."""
    description = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", description, re.MULTILINE)
    cpu = name[1] if name else platform.machine()
    simd = " with AVX-512" if "avx512f" in description else ""
    settings = f", Tenon with `{' '.join(properties)}`" if properties else ""
    return f"on {CORES} cores of {cpu}{simd}{settings}"


def title(peer: str) -> str:
    version = importlib.metadata.version(PEERS[peer].package)
    return f"{PEERS[peer].title} {'.'.join(version.split('.')[:2])}"


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
