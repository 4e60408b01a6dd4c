"""The processes that take turns in a race: Tenon's and its peers' (the competing libraries)."""

import os
import select
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarking import peers
from casefile import Array

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))

WARM_UP_SECONDS = 1.5
TURN_SECONDS = 0.2
# A result that is further off is of another model, or of a failed conversion.
LARGEST_ERROR = 0.5


def jar(module: str) -> str:
    """The newest jar of one of the folders in java/."""
    jars = list((ROOT / "java" / module / "target").glob("tenon-*[0-9].jar"))
    if not jars:
        sys.exit(f"java/{module} has no jar: run mvn -DskipTests package.")
    return str(max(jars, key=lambda file: file.stat().st_mtime))


def java_command(tenon_jar: str, properties: list[str]) -> list[str]:
    """Starts a program of java/benchmarks, whose class and arguments have to follow."""
    home = os.environ.get("JAVA_HOME")
    class_path = os.pathsep.join([tenon_jar, jar("replay"), jar("benchmarks")])
    options = [f"-D{setting}" for setting in properties]
    return [f"{home}/bin/java" if home else "java", *options, "-cp", class_path]


class Contestant:
    """A process that has a model loaded, and runs it only during its turns."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        self.error = float("inf")
        self.milliseconds: list[float] = []
        self.process = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | peers.QUIET,
            # So that a converter that it starts ends with it.
            start_new_session=True,
        )

    def warm_up(self, result_file: Path, expected: Array, limit: float) -> None:
        """Also measures the error, which stays infinite if it fails or takes over the limit."""
        try:
            self._run_for(WARM_UP_SECONDS, limit)
        except (BrokenPipeError, TimeoutError):
            self.end()
            return
        actual = np.fromfile(result_file, expected.dtype)
        if actual.size == expected.size:
            self.error = float(np.linalg.norm(actual - expected.ravel()) / np.linalg.norm(expected))

    def take_turn(self, limit: float) -> None:
        if self.error < LARGEST_ERROR:
            self.milliseconds.append(self._run_for(TURN_SECONDS, limit))

    def _run_for(self, seconds: float, limit: float) -> float:
        """Returns the median milliseconds of the runs."""
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(f"{seconds}\n".encode())
        while select.select([self.process.stdout], [], [], limit)[0]:
            line = self.process.stdout.readline()
            if not line:
                raise BrokenPipeError(f"{self.name} has ended")
            if line.startswith(b"ms "):
                # Its idle threads would otherwise spin during the next contestant's turn.
                self.process.send_signal(signal.SIGSTOP)
                return float(line.split()[1])
        raise TimeoutError(f"{self.name} took over {limit:g} s")

    def end(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __str__(self) -> str:
        """Its median milliseconds and its error, or a dash if it has failed."""
        if not self.milliseconds:
            return "-"
        median = statistics.median(self.milliseconds)
        time = f"{median:.0f}" if median >= 100 else f"{median:#.3g}"
        return f"{time} ({self.error:.1e})".replace("e-0", "e-").replace("0.0e+00", "0")
