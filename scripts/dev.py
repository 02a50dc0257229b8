"""Prompt Atelier's development commands. Each sets up what it needs in .venv and .dev."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts import environment
from scripts.environment import PYTHON, ROOT, WORK


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "command",
        choices=["demo", "test", "device", "serve", "bench"],
        help="demo [POEM] [--checkpoint FILE]: paint a storyboard in a headless ComfyUI. "
        "test [PYTEST OPTIONS]: lint, check types and run the tests. "
        "device [--device cuda] [--small]: test every model on a GPU, offline. "
        "serve [--port N]: start ComfyUI with the pack. bench NAME [--json]: run a benchmark.",
    )
    parser.add_argument("options", nargs=argparse.REMAINDER, help="Passed to the command.")
    arguments = parser.parse_args()
    if arguments.command == "device":
        return _test_device(arguments.options)
    try:
        environment.prepare()
        os.environ.setdefault("PROMPT_ATELIER_MODELS", str(environment.MODELS))
        if arguments.command == "test":
            _test(arguments.options)
        else:
            is_bench = arguments.command == "bench"
            _become("benchmarks" if is_bench else f"scripts.{arguments.command}", arguments.options)
    except subprocess.CalledProcessError as error:
        return error.returncode
    except KeyboardInterrupt:
        return 130
    return 0


def _become(module: str, options: list[str]) -> None:
    """Where it can, the module replaces this process, so that a signal to stop reaches it."""
    command = [str(PYTHON), "-m", module, *options]
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": paths}
    if os.name == "posix":
        os.execve(PYTHON, command, variables)
    subprocess.run(command, check=True, env=variables)


def _test(options: list[str]) -> None:
    environment.install_browser()
    environment.install_llama_server()
    for tool in (["ruff", "check"], ["ruff", "format", "--check"]):
        subprocess.run([PYTHON, "-m", *tool], check=True, cwd=ROOT)
    _check_types()
    # Two workers, each with its own ComfyUI and half of the cores.
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 2) // 2))}
    # By default, large tensors are mapped afresh page by page, which is a tenth of the tests' time.
    memory = {"THP_MEM_ALLOC_ENABLE": "1", "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
    memory["MALLOC_TRIM_THRESHOLD_"] = str(256 << 20)
    # Left to itself, xdist starts the files with few but long tests last, and a worker sits idle.
    workers = ["-n2", "--dist=loadfile", "--no-loadscope-reorder"]
    pytest = [str(PYTHON), "-m", "pytest", *workers, *options]
    subprocess.run(pytest, check=True, cwd=ROOT, env=threads | memory | dict(os.environ))


def _test_device(options: list[str]) -> int:
    """Installs nothing, so that it runs offline: in .venv if there is one, else in this Python."""
    python = PYTHON if PYTHON.exists() else sys.executable
    pytest = [str(python), "-m", "pytest", "tests/device", "--confcutdir=tests/device", *options]
    return subprocess.run(pytest, cwd=ROOT, env=os.environ | {"HF_HUB_OFFLINE": "1"}).returncode


def _check_types() -> None:
    """mypy names a package after its folder, so it reads a copy under the import name."""
    copy = WORK / "typecheck"
    shutil.rmtree(copy, ignore_errors=True)
    others = shutil.ignore_patterns(".*", "test*", "build", "scripts", "benchmarks", "__pycache__")
    shutil.copytree(ROOT, copy / "prompt_atelier", ignore=others)
    for folder in ("scripts", "benchmarks"):
        shutil.copytree(ROOT / folder, copy / folder)
    settings = [f"--config-file={ROOT / 'pyproject.toml'}", f"--cache-dir={WORK / 'mypy'}"]
    subprocess.run([PYTHON, "-m", "mypy", *settings, "."], check=True, cwd=copy)


if __name__ == "__main__":
    sys.exit(main())
