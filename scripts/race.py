"""Times Tenon beside other libraries (its peers), or another build of itself, on a noisy machine.

All contestants stay loaded and take short turns, with the others stopped meanwhile, so that noise
hits all alike. A line has the workload, the median over the rounds of Tenon's time divided by the
fastest peer's, and each contestant's milliseconds. In brackets is the relative error of its first
result, in the L2 norm. One that fails or is far off shows "-".

Needs Linux, the packaged jars, and scripts/requirements-benchmarks.txt for the Python peers. The
peers `text` and `ydf` need scripts/requirements-extensions.txt instead.
"""

import argparse
import sys
from pathlib import Path

import casefile
from benchmarking import peers
from benchmarking.contestants import CORES
from benchmarking.racing import Rules, race


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = ", ".join(peers.PEERS)
    add = parser.add_argument
    add("cases", type=Path, nargs="+", metavar="CASE_FILE")
    add("-D", dest="properties", action="append", default=[], metavar="KEY=VALUE", help="for Tenon")
    add("--bfloat16", action="store_true", help="Tenon and OpenVINO may compute in bfloat16")
    add("--peers", default="", help=f"any of {known}, or jars of Tenon, with commas between")
    add("--threads", type=int, default=CORES)
    add("--rounds", type=int, default=Rules.rounds)
    add("--limit", type=float, default=Rules.limit, help="seconds to convert, load and run a model")
    add("--serve", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()

    args.peers = [name for name in args.peers.split(",") if name]
    for name in args.peers:
        if name not in peers.PEERS and not Path(name).is_file():
            parser.error(f"'{name}' is neither a jar nor one of {known}")
    return args


def main() -> None:
    args = parse_arguments()
    if args.serve:
        peer, result_file = args.serve
        peers.serve(peer, casefile.read_workload(args.cases[0]), args.threads, Path(result_file))
        return

    rules = Rules(args.rounds, args.limit, args.properties, args.bfloat16, args.threads, args.peers)
    all_have_run = True
    for cases in args.cases:
        outcome = race(cases, rules)
        print(outcome, flush=True)
        all_have_run &= outcome.ratio is not None
    if not all_have_run:
        sys.exit("In some races Tenon failed, or all of its peers did.")


if __name__ == "__main__":
    main()
