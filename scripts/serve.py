"""Starts ComfyUI with the pack on 127.0.0.1."""

import argparse
import signal
import sys
from contextlib import suppress

from .environment import WORK
from .host import RunError, running_host


def main() -> int:
    parser = argparse.ArgumentParser(prog="dev.py serve", description=__doc__)
    parser.add_argument("--port", type=int, default=8188)
    port = parser.parse_args().port
    base = WORK / "serve"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), running_host(base, port) as host:
            print(f"Open {host.url}. Checkpoints go in {base / 'models/checkpoints'}.", flush=True)
            return host.process.wait()
    except (RunError, OSError) as error:
        sys.exit(f"ComfyUI cannot be served on port {port}: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
