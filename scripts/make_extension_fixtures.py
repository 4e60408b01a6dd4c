"""Asks TensorFlow Text and YDF for the answers to seeded cases.

Needs scripts/requirements-extensions.txt. A family is a module in extension_fixtures, which has a
function for each kind of output.
"""

import argparse
import importlib
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures/extensions"
FAMILIES = ("text", "subwords", "forests")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("families", nargs="*", metavar="FAMILY", help=f"any of {', '.join(FAMILIES)}")
    add("--sample", type=Path, metavar="FOLDER", help="write large cases, not the fixtures")
    add("--workloads", type=Path, metavar="FOLDER", help="write cases to time, not the fixtures")
    args = parser.parse_args()
    if unknown := set(args.families) - set(FAMILIES):
        parser.error(f"there is no family {unknown.pop()}")

    for name in args.families or FAMILIES:
        family = importlib.import_module(f"extension_fixtures.{name}")
        if args.sample:
            family.write_sample(args.sample / name)
        if args.workloads:
            family.write_workloads(args.workloads)
        if not args.sample and not args.workloads:
            family.write_fixtures(FIXTURES / name)


if __name__ == "__main__":
    main()
