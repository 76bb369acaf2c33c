"""Prints a table of times. Each group of rows runs in a home of its own."""

import argparse

from benchmarks.agents import agent_for, ours
from benchmarks.features import files, front_ends, sessions, tools
from benchmarks.features.timing import API
from tests.conftest import NO_METADATA

GROUPS = {group.__name__: group for each in (sessions, files, tools, front_ends) for group in each.GROUPS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"default: all of {', '.join(GROUPS)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes; 0.1 gives usual ones")
    args = parser.parse_args()
    print("| | ms |\n|---|--:|")
    for name in args.groups or GROUPS:
        with agent_for(ours(), API) as agent:
            agent.env |= NO_METADATA
            for label, ms in GROUPS[name](agent, lambda size: int(size * args.scale)):
                print(f"| {label} | {ms:,.{int(ms < 10)}f} |", flush=True)


if __name__ == "__main__":
    main()
