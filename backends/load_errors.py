"""One message for whatever goes wrong while a library loads a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import ModelError


@contextmanager
def explained(folder: Path, job: str) -> Iterator[None]:
    """Name the model and the remedy, whichever of its many errors a model library raises."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(
            f"The model in {folder} cannot serve as {job}: {cause}. Choose another model there. "
            "A recent model may need a newer transformers or torch. Only if the cause names a "
            "damaged file, delete the folder to have it downloaded again."
        ) from error
