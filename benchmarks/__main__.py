"""Runs one benchmark and prints a line for each of its cases."""

import argparse
import json
import os

from . import (
    attention,
    boundaries,
    consistency,
    correction,
    elicitation,
    inversion,
    overhead,
    questions,
    rank,
    refinement,
    scaling,
    size,
    soak,
    startup,
    variety,
    verdicts,
)

_BENCHMARKS = (
    refinement,
    boundaries,
    attention,
    consistency,
    correction,
    inversion,
    variety,
    elicitation,
    questions,
    size,
    verdicts,
    rank,
    overhead,
    scaling,
    soak,
    startup,
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py bench", description=__doc__)
    names = parser.add_subparsers(required=True, metavar="NAME")
    for benchmark in _BENCHMARKS:
        name = benchmark.__name__.rpartition(".")[2]
        own = names.add_parser(name, help=str(benchmark.__doc__).splitlines()[0])
        own.add_argument("--json", action="store_true", help="Print JSON lines.")
        own.set_defaults(run=benchmark.run)
        benchmark.add_arguments(own)
    arguments = parser.parse_args()
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    for case in arguments.run(arguments):
        plain = "  ".join(f"{key}={value}" for key, value in case.items())
        print(json.dumps(case) if arguments.json else plain, flush=True)


if __name__ == "__main__":  # A benchmark's own processes import this module again.
    main()
