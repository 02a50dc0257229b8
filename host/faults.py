"""Shows an error's cause and remedy in the node that must change."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import AtelierError
from .queued import QueuedRun
from .runtime import running_node, send


class _ShownError(AtelierError):
    """One that has found its node already."""


@contextmanager
def faults_of(node_id: str) -> Iterator[None]:
    try:
        yield
    except _ShownError:
        raise
    except AtelierError as error:
        run = QueuedRun.current()
        if node_id not in run.nodes:  # Another node made this one during the run.
            raise
        blamed = _provider(run, node_id, error.about)
        class_type, message = run.nodes[blamed]["class_type"], str(error)
        send("fault", blamed, text=message, class_type=class_type)
        if blamed != running_node():  # The host's report names the node that it was running.
            title = run.nodes[blamed].get("_meta", {}).get("title", class_type)
            message = f"{title} (node {blamed}): {message}"
        raise _ShownError(message) from error


def _provider(run: QueuedRun, node_id: str, name: str) -> str:
    """The node of ours in which the input `name` is typed or loaded."""
    if link := run.links(node_id).get(name):
        source, place = link
        if passed_on := getattr(run.node_class(source), "passed_on", None):
            return _provider(run, source, passed_on[place]) if place in passed_on else node_id
        if getattr(run.node_class(source), "is_loader", False):
            return source
    return node_id
