"""Shows an error's cause and remedy in the node that must change."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import AtelierError
from .queued import QueuedRun
from .runtime import running_node, send


@contextmanager
def faults_of(node_id: str) -> Iterator[None]:
    try:
        yield
    except AtelierError as error:
        run = QueuedRun.current()
        # A node that another made during the run is not among the queued ones.
        if error.is_shown or node_id not in run.nodes:
            raise
        blamed = _provider(run, node_id, error.about)
        class_type, message = run.nodes[blamed]["class_type"], str(error)
        send("fault", blamed, text=message, class_type=class_type)
        if blamed != running_node():  # The host's report names the node that it was running.
            title = run.nodes[blamed].get("_meta", {}).get("title", class_type)
            error.args = (f"{title} (node {blamed}): {message}",)
        error.is_shown = True
        raise


def _provider(run: QueuedRun, node_id: str, name: str) -> str:
    """The node of ours in which the input `name` is typed or loaded."""
    if link := run.links(node_id).get(name):
        source, place = link
        if passed_on := getattr(run.node_class(source), "passed_on", None):
            return _provider(run, source, passed_on[place]) if place in passed_on else node_id
        if getattr(run.node_class(source), "is_loader", False):
            return source
    return node_id
