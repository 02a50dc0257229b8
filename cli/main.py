"""The entry point. Model libraries are imported only once a subcommand runs."""

import argparse
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..core.errors import AtelierError
from . import (
    check,
    dataset,
    evaluate,
    expand,
    invert,
    rewrite,
    run,
    segment,
    size_score,
    storyboard,
    train,
)
from .files import check_writable
from .kept_replies import KeptReplies

_EXHAUSTED = {
    "out of memory": "the device is out of memory. Use fewer or smaller pictures, a smaller "
    "model, or --device cpu.",
    "No space left|os error (28|112)|file write failed|unexpected pos": "the disk is full. Make "
    "room, and run the same command to go on.",
}


def program() -> NoReturn:
    """`main` in a process of its own, whose start and end are mostly the garbage collector's."""
    gc.set_threshold(200_000)
    # A stop from outside then ends as Ctrl+C does, and keeps the replies that were paid for.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="prompt-atelier", description="Prompt Atelier's methods in batch, without ComfyUI."
    )
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (
        run,
        segment,
        storyboard,
        invert,
        expand,
        check,
        size_score,
        rewrite,
        dataset,
        train,
        evaluate,
    ):
        command.register(subcommands)
    arguments = parser.parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # On Windows, a pipe cannot otherwise hold verse.
    for variable in ("TRANSFORMERS_VERBOSITY", "DIFFUSERS_VERBOSITY"):
        os.environ.setdefault(variable, "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", str(int(not sys.stderr.isatty())))
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # TRL reports each training run.
    arguments.kept_replies, arguments.language_models = KeptReplies(), {}
    status = 1
    try:
        status = _run(arguments)
    finally:
        arguments.kept_replies.close(succeeded=not status)
    return status


def _run(arguments: argparse.Namespace) -> int:
    try:
        if getattr(arguments, "out", None):
            check_writable(arguments.out)
        return arguments.run(arguments)
    except (AtelierError, OSError) as error:
        print(f"prompt-atelier: {error}", file=sys.stderr)
        return 1
    except Exception as error:  # Libraries report these two in types of their own.
        for sign, message in _EXHAUSTED.items():
            if re.search(sign, str(error)):
                print(f"prompt-atelier: {message}", file=sys.stderr)
                return 1
        raise
    except KeyboardInterrupt:
        return 130
