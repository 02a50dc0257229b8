from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest
from safetensors.torch import load_file

from prompt_atelier.backends import download
from prompt_atelier.backends.standalone import StandaloneRuntime
from prompt_atelier.backends.store import find_model
from prompt_atelier.core.errors import ModelError
from prompt_atelier.core.presets import SMALL
from testbed.fakes import Cancelled, CancellingRuntime
from testbed.hub import Hub

NAME = SMALL.text_embedder


def test_a_model_in_a_later_folder_is_found_without_a_download(tmp_path):
    folder = tmp_path / "second" / "My Model"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    assert (
        find_model(" My Model ", StandaloneRuntime([tmp_path / "first", folder.parent])) == folder
    )
    assert not (tmp_path / "first").exists()


@pytest.mark.parametrize("name", ["", "../up", "a/../../b", "/etc", "C:\\models", "https://a/b"])
def test_a_name_cannot_leave_the_model_folders(tmp_path, name):
    with pytest.raises(ModelError, match="not a model name"):
        find_model(name, StandaloneRuntime([tmp_path]))


def test_a_cancelled_download_is_never_taken_as_whole_and_goes_on_where_it_stopped(tmp_path):
    with pytest.raises(Cancelled):
        find_model(
            NAME, CancellingRuntime([tmp_path], lambda: any(tmp_path.rglob("*.safetensors")))
        )
    assert not (tmp_path / NAME).exists()
    [half] = tmp_path.rglob("*.safetensors")
    before = half.stat().st_size

    runtime, steps = StandaloneRuntime([tmp_path]), []
    runtime.progress = lambda task, done, total: steps.append((done, total))
    folder = find_model(NAME, runtime)
    assert len(load_file(folder / "model.safetensors")) > 100
    assert steps == sorted(steps) and steps[0][0] > before > 0 and steps[-1][0] == steps[-1][1]
    assert not list(tmp_path.rglob("*.partial")) and not list(folder.glob("*.bin"))


def test_a_file_that_is_cut_short_is_never_taken_as_whole(tmp_path, monkeypatch):
    (tmp_path / "served").write_bytes(b"half")
    monkeypatch.setattr(download, "_list_files", lambda name: ("a", {"model.safetensors": 99}))
    with Hub("a/b", {"model.safetensors": tmp_path / "served"}) as hub:
        address = f"{hub.url}/a/b/resolve/a/model.safetensors"
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *names, **options: address)
        with pytest.raises(ModelError, match="should be of size 99"):
            download.download_file("a/b", tmp_path / "model.safetensors", StandaloneRuntime())
    assert not (tmp_path / "model.safetensors").exists()


def test_a_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / NAME).mkdir(parents=True)
    (tmp_path / NAME / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match=r"no config\.json"):
        find_model(NAME, StandaloneRuntime([tmp_path]))


def test_two_programs_that_want_one_model_download_it_once(tmp_path):
    runtimes, steps = [StandaloneRuntime([tmp_path]) for _ in range(2)], set()
    for number, runtime in enumerate(runtimes):
        runtime.progress = lambda *_, number=number: steps.add(number)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(find_model, [NAME] * 2, runtimes)) == [tmp_path / NAME] * 2
    assert len(steps) == 1
