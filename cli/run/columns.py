"""From a workflow and a table to jobs. Each column is checked before any job starts."""

import difflib
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ...core import limits
from ...core.errors import InputError
from ..files import read_text
from ..tables import read_cells
from .cells import Upload, is_typed, read_cell

Workflow = dict[str, Any]
Schema = Callable[[str], dict[str, Any]]
"""Gives the server's inputs of a kind of node, each as its type and options."""


@dataclass(frozen=True)
class Column:
    name: str
    node: str
    input: str
    spec: list[Any]


@dataclass
class Job:
    row: int
    """Counted from 1, below the header."""
    cells: dict[str, str]
    template: Workflow
    values: dict[tuple[str, str], Any] = field(default_factory=dict)
    """By the node and its input. Files to upload are a tuple."""
    error: str = ""
    key: str = ""
    """Stands for what it runs, wherever in the table it is."""

    @property
    def uploads(self) -> list[Upload]:
        return [
            file for value in self.values.values() if isinstance(value, tuple) for file in value
        ]

    @property
    def workflow(self) -> Workflow:
        filled = {key: node | {"inputs": {**node["inputs"]}} for key, node in self.template.items()}
        for (node, name), value in self.values.items():
            is_files = isinstance(value, tuple)
            filled[node]["inputs"][name] = "\n".join(f.name for f in value) if is_files else value
        return filled


def read_workflow(path: Path) -> Workflow:
    try:
        workflow = json.loads(read_text(path, limits.DATA_CHARACTERS))
    except (InputError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a workflow: {error}") from None
    nodes = workflow.values() if isinstance(workflow, dict) else ()
    if not nodes or not all(
        isinstance(n, dict) and {"class_type", "inputs"} <= n.keys() for n in nodes
    ):
        raise InputError(f"{path} is not in the API's format. In ComfyUI, use File > Export (API).")
    return workflow


def read_jobs(table: Path, workflow: Workflow, schema: Schema) -> list[Job]:
    """A row that cannot be read becomes a job with an `error`."""
    wanted = f"names inputs as NODE.input, such as 6.text. The nodes are: {_listed(workflow)}"
    header, rows = read_cells(table, lambda line: _is_header(line, workflow), wanted)
    for node in workflow.values():
        schema(node["class_type"])
    columns = {
        place: _column(name, workflow, schema)
        for place, name in enumerate(header)
        if not name.startswith("#") and (name or any(row[place] for row in rows))
    }
    if len({(each.node, each.input) for each in columns.values()}) < len(columns):
        raise InputError(f"Two columns of {table} set the same input. Remove one.")
    upload = cache(lambda cell: Upload.named_in(table, cell))
    repeats: Counter[str] = Counter()
    jobs = []
    for number, row in enumerate(rows, 1):
        job = Job(
            number, {name: cell for name, cell in zip(header, row, strict=True) if name}, workflow
        )
        for place, column in columns.items():
            try:
                if row[place]:  # An empty cell keeps the workflow's value.
                    job.values[column.node, column.input] = read_cell(
                        row[place], column.spec, upload
                    )
            except InputError as error:
                job.error = f"{column.name}: {error}"
        runs = {key: [node["class_type"], node["inputs"]] for key, node in job.workflow.items()}
        digest = hashlib.sha256(json.dumps([runs, job.error], sort_keys=True).encode()).hexdigest()
        repeats[digest] += 1
        job.key = f"{digest[:24]}-{repeats[digest]}"
        jobs.append(job)
    return jobs


def _is_header(line: list[str], workflow: Workflow) -> bool:
    """Not a title, nor one read with the wrong separator, which has several names in a cell."""
    is_split = not any(re.search(r"\.\w+ ?[,;\t]", name) for name in line)
    labels = (name.rpartition(".")[0].strip() for name in line if not name.startswith("#"))
    return is_split and any(_nodes_called(label, workflow) for label in labels)


def _column(name: str, workflow: Workflow, schema: Schema) -> Column:
    label, _, wanted = (part.strip() for part in name.rpartition("."))
    node = _node_called(label, name, workflow)
    inputs = schema(workflow[node]["class_type"])
    settable = [
        each
        for each, spec in inputs.items()
        if is_typed(spec) and not isinstance(workflow[node]["inputs"].get(each), list)
    ]
    for each in settable:
        if each.casefold() == wanted.casefold():
            return Column(name, node, each, inputs[each])
    fault = "is wired to another node, or takes no text" if wanted in inputs else "does not exist"
    raise InputError(
        f"The column {name!r} names an input that {fault}. Node {node} takes: "
        f"{', '.join(settable) or 'nothing from a table'}."
    )


def _node_called(label: str, column: str, workflow: Workflow) -> str:
    found = _nodes_called(label, workflow)
    if len(found) > 1:
        raise InputError(
            f"The column {column!r} fits the nodes {', '.join(found)}. Use one of those ids, "
            "or give the node a title of its own."
        )
    if not found:
        raise InputError(
            f"The column {column!r} names no node of the workflow. Write NODE.input, or start the "
            f"name with # for a note. There are: {_listed(workflow, label)}."
        )
    return found[0]


def _nodes_called(label: str, workflow: Workflow) -> list[str]:
    """By its id, else by its title, else by its class."""
    if label in workflow:
        return [label]
    wanted = label.casefold()
    titled = [key for key, node in workflow.items() if _title(node).casefold() == wanted]
    of_class = [key for key, node in workflow.items() if node["class_type"].casefold() == wanted]
    return titled or of_class


def _title(node: dict[str, Any]) -> str:
    return node.get("_meta", {}).get("title") or node["class_type"]


def _listed(workflow: Workflow, near: str = "") -> str:
    listed = [f"{key} ({_title(node)})" for key, node in workflow.items()]
    return ", ".join(difflib.get_close_matches(near, listed, n=20, cutoff=0))
