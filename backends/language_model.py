"""Chooses the language-model back end for an endpoint name."""

from ..core.errors import ModelError
from ..core.protocols import LanguageModel, Runtime
from .endpoints import LOCAL, find_endpoint


def load_language_model(
    endpoint: str, model: str, runtime: Runtime, keep_loaded: bool = False
) -> LanguageModel:
    """`keep_loaded` leaves an Ollama server's model in its memory after each session."""
    model = model.strip()
    if not model:
        raise ModelError(f"No language model is named. Give the model to use on {endpoint!r}.")
    if endpoint == LOCAL:
        from .local_model import LocalModel

        return LocalModel(model, runtime)

    from .server_model import ServerModel

    return ServerModel(endpoint, find_endpoint(endpoint), model, runtime, keep_loaded)
