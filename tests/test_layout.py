import ast
from importlib.util import resolve_name

import pytest

from scripts.environment import ROOT

BELOW = {"core", "attention", "evaluators", "methods", "backends", "figures"}
MAY_IMPORT = {
    "core": set(),
    "attention": {"core"},
    "evaluators": {"core"},
    "methods": {"core", "evaluators"},
    "backends": {"core", "attention"},
    "figures": {"core"},
    "training": {"core", "backends"},
    "host": BELOW,
    "nodes": {*BELOW, "host"},
    "cli": {*BELOW, "training"},
}
HOST_MODULES = {"comfy", "comfy_api", "comfy_execution", "folder_paths", "server", "nodes"}
SOURCES = [path.relative_to(ROOT) for name in MAY_IMPORT for path in (ROOT / name).rglob("*.py")]


def imports(path):
    package = ".".join(["pack", *path.parts[:-1]])
    for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_are_relative_and_run_one_way(folder):
    for path in (path for path in SOURCES if path.parts[0] == folder):
        for top, *rest in imports(path):
            assert top not in {"prompt_atelier", "tests", "testbed", "scripts"}, path
            assert folder in ("host", "nodes") or top not in HOST_MODULES, path
            if top == "pack":
                assert rest[0] in {folder, *MAY_IMPORT[folder]}, path
                assert not folder == rest[0] == "methods" or rest[1] == path.parts[1], path


@pytest.mark.parametrize("folder", ["tests", "benchmarks", "testbed"])
def test_tests_and_benchmarks_share_only_the_testbed(folder):
    for path in (ROOT / folder).rglob("*.py"):
        tops = {top for top, *_ in imports(path.relative_to(ROOT))}
        assert not tops & ({"tests", "benchmarks"} - {folder}), path
