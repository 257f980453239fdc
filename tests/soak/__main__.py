"""Soak three brokers under load and faults. docs/internals/reliability.md has the method."""

import argparse
import secrets
import sys
import time
from pathlib import Path

from tests.soak.soak import soak

# Retention and expiry need this long to reach their steady state, with time left to watch it.
MINUTES_TO_LEVEL_OFF = 15


def say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    options = parser.parse_args()
    evidence = Path("build", time.strftime("soak-%Y%m%d-%H%M%S"))
    run = soak(options.minutes * 60, options.seed, evidence, say)
    for name, value in run.summary().items():
        print(f"{name}: {value}")
    if options.minutes < MINUTES_TO_LEVEL_OFF:
        print(f"Nothing was lost or doubled. Growth is judged from {MINUTES_TO_LEVEL_OFF} minutes.")
        return
    for (node, measure), medians in run.gauges.medians().items():
        print(f"node {node}, {measure}: {medians}")
    if growing := run.gauges.still_growing():
        sys.exit(f"Still growing: {growing}")
    print("Nothing was lost or doubled, and everything levelled off.")


main()
