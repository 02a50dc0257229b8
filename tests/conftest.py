import pytest
from hypothesis import settings

from prompt_atelier.backends.embedder import load_embedder
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.tagger import TransformersTagger
from prompt_atelier.cli import kept_replies
from prompt_atelier.cli.main import main
from prompt_atelier.core.presets import SMALL
from scripts.environment import MODELS
from scripts.host import free_port
from testbed.chat_server import ChatServer
from testbed.world.scenes import load_clip

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Training takes minutes. In its place near the end, it would leave one worker idle."""
    items.sort(key=lambda item: item.path.name != "test_train.py")


@pytest.fixture(scope="session")
def runtime():
    return StandaloneRuntime([MODELS])


@pytest.fixture(scope="session")
def tagger(runtime):
    return TransformersTagger(SMALL.emotion_model, SMALL.entity_model, runtime)


@pytest.fixture(scope="session")
def embedder(runtime):
    return load_embedder(SMALL.text_embedder, runtime)


@pytest.fixture(scope="session")
def shared_server():
    with ChatServer() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.reset()
    return shared_server


@pytest.fixture(scope="session")
def llama_port():
    return free_port()


@pytest.fixture(scope="session")
def endpoints_file(shared_server, llama_port, tmp_path_factory):
    path = tmp_path_factory.mktemp("endpoints") / "endpoints.toml"
    path.write_text(
        f'[studio]\nbase_url = "{shared_server.url}"\napi_key_env = "STUDIO_KEY"\n'
        f'[open]\nbase_url = "{shared_server.url}"\n'
        f'[capped]\nbase_url = "{shared_server.url}"\nmax_calls = 20\n'
        f'[unloading]\nbase_url = "{shared_server.url}"\nollama = true\n'
        f'[llama]\nbase_url = "http://127.0.0.1:{llama_port}/v1"\nconcurrency = 1\n'
        f'[stopped]\nbase_url = "http://127.0.0.1:{free_port()}/v1"\n'
        f'[keyless]\nbase_url = "{shared_server.url}"\napi_key_env = "NOT_SET_ANYWHERE"\n'
    )
    return path


@pytest.fixture(scope="session")
def clip():
    return load_clip()


@pytest.fixture
def command(capsys, monkeypatch, tmp_path, endpoints_file, server):
    monkeypatch.setenv("PROMPT_ATELIER_ENDPOINTS", str(endpoints_file))
    monkeypatch.setattr(kept_replies, "folder", lambda: tmp_path / "kept")
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        status = main([*map(str, arguments), "--preset=small", f"--models={MODELS}"])
        return status, *capsys.readouterr()

    return command
