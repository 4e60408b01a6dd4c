"""Times Tenon beside its peers on one workload, in short turns, so that noise hits all alike."""

import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import casefile
from benchmarking import peers
from benchmarking.contestants import CORES, ROOT, Contestant, jar, java_command

TENON = "tenon"


@dataclass(frozen=True)
class Rules:
    rounds: int = 15
    # The seconds that a contestant has to convert, load and run a model.
    limit: float = 120
    # Tenon's, as KEY=VALUE.
    properties: Sequence[str] = ()
    is_bfloat16: bool = False
    threads: int = CORES
    # Names of peers, or other jars of Tenon. By default, those that suit the model and precision.
    peers: Sequence[str] = ()


@dataclass
class Race:
    workload: str
    tenon: Contestant
    peers: list[Contestant]

    @property
    def ratio(self) -> float | None:
        """The median over the rounds of Tenon's time over the fastest peer's."""
        timed = [peer.milliseconds for peer in self.peers if peer.milliseconds]
        if not self.tenon.milliseconds or not timed:
            return None
        rounds = zip(self.tenon.milliseconds, min(timed, key=statistics.median), strict=True)
        return statistics.median(own / other for own, other in rounds)

    @property
    def shown_ratio(self) -> str:
        return "-" if self.ratio is None else f"{self.ratio:.2f}"

    def __str__(self) -> str:
        cells = [f"{contestant.name} {contestant}" for contestant in [self.tenon, *self.peers]]
        return "\t".join([self.workload, self.shown_ratio, *cells])


def race(cases: Path, rules: Rules) -> Race:
    workload = casefile.read_workload(cases)
    expected = next(iter(workload.fetches.values()))
    names = [TENON, *(rules.peers or peers.usual(workload, rules.is_bfloat16))]
    contestants = []
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for position, name in enumerate(names):
            result_file = folder / str(position)
            contestant = Contestant(name, command(name, cases, result_file, rules))
            cleanup.callback(contestant.end)
            contestant.warm_up(result_file, expected, rules.limit)
            contestants.append(contestant)

        for _ in range(rules.rounds):
            for contestant in contestants:
                contestant.take_turn(rules.limit)
    return Race(cases.name.removesuffix(casefile.SUFFIX), contestants[0], contestants[1:])


def command(name: str, cases: Path, result_file: Path, rules: Rules) -> list[str]:
    """The command that starts a contestant: a Python peer, Tenon, or another jar of Tenon."""
    if name in peers.PEERS:
        options = ["--threads", str(rules.threads), "--serve", name, str(result_file)]
        return [sys.executable, str(ROOT / "scripts" / "race.py"), *options, str(cases)]
    properties = [f"tenon.threads={rules.threads}", *rules.properties]
    if rules.is_bfloat16:
        properties.append("tenon.precision=bfloat16")
    java = java_command(jar("tenon") if name == TENON else name, properties)
    return [*java, "dev.tenon.benchmarks.Contestant", str(cases), str(result_file)]
