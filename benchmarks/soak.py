"""Mixed runs in a real ComfyUI, with server faults and cancels injected.

Each successful run is compared with a clean run of the same workflow. Every run has a newly loaded
language model, so none is served from a cache.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.host import running_host
from testbed.chat_server import ChatServer
from testbed.soak import soak
from testbed.stand_ins import install_stand_ins


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)


def run(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder, ChatServer() as server:
        base = Path(folder)
        install_stand_ins(base)
        (base / "endpoints.toml").write_text(f'[studio]\nbase_url = "{server.url}"')
        variables = {"PROMPT_ATELIER_ENDPOINTS": str(base / "endpoints.toml")}
        with running_host(base, variables=variables, log_file=base / "log.txt") as host:
            yield {
                "case": f"{arguments.runs} runs",
                **soak(host, server, arguments.runs, arguments.seed),
            }
