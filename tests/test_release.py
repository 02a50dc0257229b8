"""The pack as users get it: as a wheel, from a git address, and cloned into custom_nodes."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from scripts.environment import MODELS, ROOT
from scripts.host import running_host
from scripts.workflows import node_id, small_workflow
from testbed.graphs import feeding, our_nodes, report
from testbed.samples import ORCHARD_FILE, STANZAS


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, which leaves out what .gitignore lists."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}", "-c", "user.name=Test", "-c", "user.email=test@invalid"]
    run(*git, "init", "--quiet", "--bare")
    for step in (["add", "--all"], ["commit", "--quiet", "--message=Release"]):
        run(*git, "--work-tree=.", *step, cwd=ROOT)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run("git", "clone", "--quiet", repository, folder / "source")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, folder / "source")
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_command_makes_a_storyboard(
    origin, wheel, repository, server, endpoints_file, tmp_path
):
    source, site = wheel if origin == "wheel" else f"git+{repository.as_uri()}", tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source)
    variables = {"PYTHONPATH": str(site), "PROMPT_ATELIER_ENDPOINTS": str(endpoints_file)}
    outside = {"cwd": tmp_path, "env": os.environ | variables}
    where = "import prompt_atelier.cli.main as main; print(main.__file__)"
    assert run(sys.executable, "-c", where, **outside).startswith(str(site))
    flags = ["--preset=small", f"--models={MODELS}", "--llm=open:a", "--max-rounds=1", "--json"]
    command = shutil.which("prompt-atelier", path=site / "bin")
    record = json.loads(run(command, "storyboard", ORCHARD_FILE, *flags, **outside))
    assert [segment["text"] for segment in record["segments"]] == STANZAS
    assert (tmp_path / record["pages"][0]).is_file()


def test_a_clone_without_what_the_registry_leaves_out_runs_in_comfyui(repository, tmp_path):
    pack = tmp_path / "custom_nodes/prompt-atelier"
    run("git", "clone", "--quiet", repository, pack)
    ignored = run("git", "ls-files", "-ci", "--exclude-from=.comfyignore", cwd=pack).splitlines()
    assert "tests/conftest.py" in ignored
    for name in ignored:
        (pack / name).unlink()
    with running_host(tmp_path, log_file=tmp_path / "log.txt") as host:
        assert len(our_nodes(host)) == len(list((ROOT / "web/docs").iterdir()))
        workflow = small_workflow("poem_prompts")
        outputs = host.run(feeding(workflow, node_id(workflow, "EPESegment")))
    assert len(report(workflow, outputs, "EPESegment")["segments"]) == 4
    assert "Unable to parse pyproject.toml" not in (tmp_path / "log.txt").read_text("utf-8")


def test_the_wheel_holds_every_module_the_fonts_and_the_workflows_and_no_tests(wheel, repository):
    tracked = run(
        "git", f"--git-dir={repository}", "ls-tree", "-r", "--name-only", "HEAD"
    ).splitlines()
    elsewhere = (".", "tests/", "testbed/", "benchmarks/", "scripts/", "docs/")
    wanted = {name for name in tracked if "/" in name and not name.startswith(elsewhere)}
    names = {name.partition("prompt_atelier/")[2] for name in zipfile.ZipFile(wheel).namelist()}
    assert names - {""} == wanted | {"__init__.py"}


def test_requirements_are_the_wheels_less_what_comfyui_brings():
    needed = {
        Requirement(line) for line in requires("comfyui-prompt-atelier") if "extra ==" not in line
    }
    assert set(listed_requirements()) <= needed
    left_out = {each.name for each in needed - set(listed_requirements())}
    assert {"torch", "numpy", "transformers", "Pillow"} <= left_out


def listed_requirements():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def test_nothing_that_the_requirements_bring_would_move_the_hosts_libraries():
    oldest = {"torch": "2.4.0", "torchvision": "0.19.0", "numpy": "1.25", "transformers": "4.37.2"}
    waiting, seen = listed_requirements(), set()
    while waiting:
        wanted = waiting.pop()
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            continue
        if wanted.name in oldest:
            assert {each.operator for each in wanted.specifier} <= {">=", ">"}, wanted
            assert oldest[wanted.name] in wanted.specifier, wanted
        elif wanted.name not in seen:
            seen.add(wanted.name)
            waiting += map(Requirement, requires(wanted.name) or ())
    assert "timm" in seen
