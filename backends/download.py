"""Downloads from the Hugging Face hub, with progress, Cancel, and no half files."""

import fnmatch
import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import ModelError
from ..core.protocols import Runtime

_DESCRIPTION_FILES = ("*.json", "*.txt", "*.jinja", "*.model")
# Each format's config and weights, best first. A .bin is read by torch's restricted unpickler.
FORMATS = (
    ("open_clip_config.json", "open_clip_model.safetensors"),
    ("config.json", "model*.safetensors"),
    ("open_clip_config.json", "open_clip_pytorch_model.bin"),
    ("config.json", "pytorch_model*.bin"),
)


def download_model(name: str, target: Path, runtime: Runtime) -> None:
    """Files gather beside `target`, which appears only once all of them are whole."""
    try:
        if target.exists() and any(target.iterdir()):
            raise OSError("that folder holds other files but no config.json")
        revision, sizes = _list_files(name)
        with _alone_with(target, runtime):
            if not any(target.glob("*")):
                staging = _fetch(name, revision, _model_files(sizes), target, runtime)
                if target.exists():
                    target.rmdir()
                staging.rename(target)
    except OSError as error:
        raise ModelError(
            f"The model {name} is not in {target}, and could not be downloaded: {error}\n"
            "Check its name and your connection (a gated model needs HF_TOKEN), "
            "or put its config, tokenizer and weights in that folder."
        ) from error


def download_file(name: str, target: Path, runtime: Runtime) -> None:
    """The one file of the model `name` that is called as `target` is, unless it is there."""
    if target.is_file():
        return
    try:
        revision, sizes = _list_files(name)
        if target.name not in sizes:
            raise OSError("the model has no such file.")
        with _alone_with(target, runtime):
            if not target.is_file():
                staging = _fetch(name, revision, {target.name: sizes[target.name]}, target, runtime)
                (staging / target.name).rename(target)
                staging.rmdir()
    except OSError as error:
        raise ModelError(f"{target.name} of {name} could not be downloaded: {error}") from error


@contextmanager
def _alone_with(target: Path, runtime: Runtime) -> Iterator[None]:
    """Another program, such as a second shard, may be downloading the same model."""
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except TimeoutError:
            runtime.check_cancel()
    try:
        yield
    finally:
        lock.release()


def _list_files(name: str) -> tuple[str, dict[str, int]]:
    from huggingface_hub import HfApi
    from huggingface_hub.hf_api import RepoFile

    try:
        revision = str(HfApi().model_info(name, timeout=30).sha)
        listing = list(HfApi().list_repo_tree(name, revision=revision))
    except Exception as error:  # The hub client's error types differ between its versions.
        raise OSError(_cause(error)) from error
    return revision, {file.path: file.size for file in listing if isinstance(file, RepoFile)}


def _model_files(sizes: dict[str, int]) -> dict[str, int]:
    found = (fnmatch.filter(sizes, pattern) for config, pattern in FORMATS if config in sizes)
    if not (weights := next(filter(None, found), None)):
        raise OSError("it is in neither the transformers nor the open_clip format")
    others = [path for kind in _DESCRIPTION_FILES for path in fnmatch.filter(sizes, kind)]
    return {path: sizes[path] for path in others + weights if Path(path).name == path}


def _fetch(name: str, revision: str, sizes: dict[str, int], target: Path, runtime: Runtime) -> Path:
    """Into a hidden folder beside `target`, which is returned. A half file there is continued."""
    staging = target.with_name(f".{target.name}.{revision[:12]}.partial")
    staging.mkdir(exist_ok=True)
    total = sum(sizes.values())

    def done() -> int:
        return sum(file.stat().st_size for file in staging.iterdir())

    def report() -> None:
        runtime.progress(f"Downloading {name}", done(), total)

    if total - done() > shutil.disk_usage(staging).free:
        raise OSError(f"its {total / 1e9:.1f} GB do not fit on the disk.")
    for path, size in sizes.items():
        with _WatchedFile(staging / path, report) as file:
            _fetch_rest(name, revision, path, size, file)
    return staging


class _WatchedFile(io.BufferedWriter):
    """Appends, and reports after each piece. The report raises on Cancel."""

    def __init__(self, path: Path, report: Callable[[], None]) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._report, self.is_reporting = report, False

    def write(self, piece: Any) -> int:
        written = super().write(piece)
        self.flush()
        self.is_reporting = True
        self._report()
        self.is_reporting = False
        return written


def _fetch_rest(name: str, revision: str, path: str, size: int, file: _WatchedFile) -> None:
    from huggingface_hub import hf_hub_url
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    if file.tell() == size:
        return
    url, headers = hf_hub_url(name, path, revision=revision), build_hf_headers()
    try:
        http_get(url, file, resume_size=file.tell(), headers=headers, expected_size=size)
    except Exception as error:
        if file.is_reporting:  # It is a Cancel, and no fault of the download.
            raise
        raise OSError(_cause(error)) from error


def _cause(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"the hub has no such model, or refuses it (HTTP {status})."
    return str(error) or type(error).__name__
