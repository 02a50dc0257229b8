"""The bundled API workflows, and their switch to the small preset."""

import json
from typing import Any

from prompt_atelier.core.presets import DEFAULT, SMALL

from .environment import ROOT

Workflow = dict[str, Any]


def small_workflow(name: str) -> Workflow:
    text = (ROOT / "workflows" / "api" / f"{name}.json").read_text(encoding="utf-8")
    return json.loads(with_small_models(text))


def with_small_models(workflow_text: str) -> str:
    for job, small in vars(SMALL).items():
        workflow_text = workflow_text.replace(json.dumps(getattr(DEFAULT, job)), json.dumps(small))
    return workflow_text


def node_id(workflow: Workflow, class_type: str) -> str:
    return next(key for key, node in workflow.items() if node["class_type"] == class_type)


def inputs(workflow: Workflow, class_type: str) -> dict[str, Any]:
    return workflow[node_id(workflow, class_type)]["inputs"]
