"""Runs one benchmark and prints a line for each of its cases."""

import argparse
import json
import os

from . import (
    attention,
    board,
    boundaries,
    checks,
    correction,
    drafting,
    elicitation,
    identity,
    inversion,
    mood,
    overhead,
    pruning,
    questions,
    rank,
    refinement,
    retry,
    scaling,
    size,
    soak,
    startup,
    table,
    variety,
    verdicts,
    writing,
)

_BENCHMARKS = (
    refinement,
    writing,
    boundaries,
    attention,
    identity,
    correction,
    board,
    inversion,
    variety,
    mood,
    elicitation,
    questions,
    size,
    verdicts,
    checks,
    drafting,
    retry,
    pruning,
    rank,
    table,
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
