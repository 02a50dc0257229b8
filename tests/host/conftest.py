import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.environment import OFFLINE_BROWSER, find_browser
from scripts.host import running_host
from testbed.samples import KEY
from testbed.stand_ins import install_stand_ins
from tests.support.canvas import Canvas


@pytest.fixture(scope="session")
def host(tmp_path_factory, endpoints_file):
    """One real ComfyUI for all tests. Its models are known through an extra-model-paths file."""
    base = tmp_path_factory.mktemp("comfyui")
    install_stand_ins(base)
    variables = {"PROMPT_ATELIER_ENDPOINTS": str(endpoints_file), "STUDIO_KEY": KEY}
    with running_host(base, variables=variables, log_file=base / "log.txt") as host:
        yield host


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)  # Only a failing test waits this long.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=OFFLINE_BROWSER)


@pytest.fixture
def canvas(browser, host, server):
    with browser.new_context(viewport={"width": 1920, "height": 1000}) as context:
        yield Canvas(host, context.new_page())
