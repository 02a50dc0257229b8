"""`prompt-atelier run`: one API workflow, once for each row of a table, on running ComfyUIs."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from ..batch import Record
from ..files import check_writable

_USUAL_SERVER = "http://127.0.0.1:8188"


def register(subcommands: Any) -> None:
    parser = subcommands.add_parser("run", help="Run a workflow once for each row of a table.")
    parser.add_argument("workflow", type=Path, metavar="WORKFLOW.json", help="From Export (API).")
    parser.add_argument(
        "--table",
        required=True,
        type=Path,
        metavar="FILE",
        help="CSV or .xlsx. A column is named NODE.input, by the node's id or title.",
    )
    parser.add_argument(
        "--server",
        action="append",
        metavar="URL",
        help=f"May be repeated, to spread the rows. Default: {_USUAL_SERVER}.",
    )
    parser.add_argument(
        "--out", type=Path, help="Give the same one to go on. Default: the table's name + -results."
    )
    parser.add_argument(
        "--patience",
        type=float,
        default=30,
        metavar="SECONDS",
        help="How long to wait for a lost server. Default: 30.",
    )
    parser.add_argument("--json", action="store_true", help="Print one JSON line for each row.")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from .columns import read_jobs, read_workflow
    from .dispatch import Dispatch
    from .journal import opened_journal
    from .results import save_results
    from .server import reachable

    workflow = read_workflow(arguments.workflow)
    folder = arguments.out or Path(f"{arguments.table.stem}-results")
    with reachable(arguments.server or [_USUAL_SERVER]) as servers:
        jobs = read_jobs(arguments.table, workflow, servers[0].schema)
        check_writable(folder)
        records: list[Record] = []
        with opened_journal(folder) as journal, tqdm(total=len(jobs), unit="row") as bar:
            try:
                for record in Dispatch(jobs, servers, journal, arguments.patience, bar.update):
                    records.append(record)
                    if "error" in record:
                        bar.write(
                            f"prompt-atelier: row {record['row']}: {record['error']}", sys.stderr
                        )
                    if arguments.json:
                        bar.write(json.dumps(record, ensure_ascii=False), sys.stdout)
                        sys.stdout.flush()
            finally:
                saved = save_results(jobs, journal)
    failed = sum("error" in record for record in records)
    empty = sum("note" in record for record in records)
    done = f"{len(records) - failed} rows done" + (f" ({empty} saved no file)" if empty else "")
    summary = f"{done}, {failed} failed. Saved {', '.join(saved)}"
    print(summary, file=sys.stderr if arguments.json else sys.stdout)
    return int(failed > 0)
