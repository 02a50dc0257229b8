"""Prompt Atelier: ComfyUI nodes that take an artist from a vague idea to the right picture."""

from typing import Any

WEB_DIRECTORY = "web"


def comfy_entrypoint() -> Any:
    """Called by ComfyUI. The import is inside so that the package also works without the host."""
    from .nodes.extension import PromptAtelier

    return PromptAtelier()
