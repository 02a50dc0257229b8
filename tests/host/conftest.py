import shutil
from pathlib import Path

import pytest

from scripts.host import running_host
from tests.support.samples import KEY


@pytest.fixture(scope="session")
def host(tmp_path_factory, endpoints_file):
    """One real ComfyUI for all tests. Its models are known through an extra-model-paths file."""
    base = tmp_path_factory.mktemp("comfyui")
    shutil.copytree(
        Path(__file__).parents[1] / "support/tiny_pack", base / "custom_nodes/tiny_pack"
    )
    variables = {"PROMPT_ATELIER_ENDPOINTS": str(endpoints_file), "STUDIO_KEY": KEY}
    with running_host(base, variables=variables, log_file=base / "log.txt") as host:
        yield host
