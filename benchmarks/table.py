"""`prompt-atelier run` on rows that take a server next to no time, against a client that only
queues them all and waits. What the command takes beyond that is our share, start-up included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.host import running_host
from testbed.graphs import node


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, nargs="+", default=[10, 1000])


def _workflow(colour: int) -> dict[str, Any]:
    return {
        "1": node("EmptyImage", width=512, height=512, batch_size=1, color=colour),
        "2": node("SaveImage", images=["1", 0], filename_prefix=f"{colour}/tile"),
    }


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        (base / "flow.json").write_text(json.dumps(_workflow(0)))
        with running_host(base, log_file=base / "log.txt") as host:
            host.run(_workflow(0))
            for rows in arguments.rows:
                start = time.perf_counter()
                host.wait([host.queue(_workflow(10**6 + n)) for n in range(rows)][-1])
                bare = time.perf_counter() - start

                lines = [
                    "1.color,2.filename_prefix",
                    *(f"{n},{n}/tile" for n in range(1, rows + 1)),
                ]
                (base / f"{rows}.csv").write_text("\n".join(lines))
                command = [sys.executable, "-m", "prompt_atelier.cli", "run", "flow.json"]
                command += [f"--table={rows}.csv", f"--server={host.url}"]
                start = time.perf_counter()
                subprocess.run(command, cwd=base, check=True, capture_output=True)
                ours = time.perf_counter() - start
                yield {
                    "case": f"{rows} rows",
                    "ours_s": round(ours, 2),
                    "bare_s": round(bare, 2),
                    "our_ms_for_a_row": round(1000 * (ours - bare) / rows),
                    "ratio": round(bare / ours, 2),
                }
