"""The data set, and the commands that score and evaluate pictures."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from prompt_atelier.cli import options
from prompt_atelier.core.names import Pair, is_same
from prompt_atelier.methods.autocontra.objects import LARGE, SMALL, all_pairs, base_prompt
from prompt_atelier.methods.autocontra.records import examples_of, read_records
from prompt_atelier.methods.autocontra.split import split_of
from scripts.environment import MODELS
from scripts.host import free_port
from testbed.tiny_models import save_pipeline
from testbed.world.sizes import BlockFinder, BlockRenderer, blocks, server_script

DATASET = ["dataset", "--llm=open:a", "--render=blocks", "--limit=6", "--candidates=6"]


@pytest.fixture
def renderer(monkeypatch, server):
    """Puts the block world in place of the detector, SAM and the diffusion model."""
    server.script, renderer = server_script, BlockRenderer()
    monkeypatch.setattr(options, "make_renderer", lambda *_: renderer)
    for loader in ("load_detector", "load_segmenter"):
        monkeypatch.setattr(f"prompt_atelier.backends.vision.{loader}", lambda *_: BlockFinder())
    return renderer


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_objects_make_the_papers_number_of_pairs_and_about_its_split():
    names = [*LARGE, *SMALL]
    assert (len(LARGE), len(SMALL), len(set(all_pairs()))) == (46, 45, 2070)
    assert sum(is_same(one, other) for one in names for other in names) == 91
    assert Counter(map(split_of, all_pairs()))["test"] == pytest.approx(1004, abs=40)
    for name in names:
        plurals = [f"{name}s", f"{name}es", f"{name[:-1]}ies", f"{name[:-1]}ves", f"{name[:-2]}ves"]
        assert {split_of(Pair(each, "x")) for each in plurals if is_same(name, each)} <= {
            split_of(Pair(name, "x"))
        }
    for small in SMALL:
        assert split_of(Pair("walruses", small)) == split_of(Pair(small, "walrus"))
    assert (
        base_prompt(Pair("key", "bus"))
        == "Big key and small bus. The bus is much smaller than the key."
    )


def test_a_stopped_run_goes_on_with_nothing_lost_or_doubled(
    command, renderer, server, tmp_path, monkeypatch
):
    assert command(*DATASET, "--out=whole")[0] == 0
    jobs, calls, render = renderer.jobs, len(server.requests), renderer.render
    renderer.jobs, server.requests, stops = [], [], iter([False, True] * 99)

    def failing(jobs):
        if next(stops):
            raise KeyboardInterrupt
        return render(jobs)

    monkeypatch.setattr(renderer, "render", failing)
    statuses = [command(*DATASET, "--out=stopped")[0] for _ in range(13)]
    assert (statuses[0], statuses[-1]) == (130, 0)
    assert (renderer.jobs, len(server.requests)) == (jobs, calls)
    assert contents(tmp_path / "stopped") == contents(tmp_path / "whole")
    assert "begun with seed 0, not 1" in command(*DATASET, "--out=whole", "--seed=1")[2]

    bases = {}
    for split in ("train", "validation", "test"):
        lines = (tmp_path / f"whole/triplets-{split}.jsonl").read_text().splitlines()
        for row in map(json.loads, lines):
            assert "toy" in row["chosen"] and "toy" not in row["rejected"]
            assert bases.setdefault(row["prompt"], split) == split
    assert len(bases) == 6


def test_a_record_of_format_version_1_opens_whole(tmp_path):
    sizes = {"seed": 1, "small_area": 9, "big_area": 5}
    tried = [("a", 1.5, True), ("a", -1.5, False), ("b", 1.2, False), ("c", -2.25, False)]
    attempts = [{"prompt": p, "score": s, "passed": ok, **sizes} for p, s, ok in tried]
    stored = {"version": 1, "small": "key", "big": "bus", "attempts": attempts}
    (tmp_path / "attempts").mkdir()
    (tmp_path / "attempts/any.json").write_text(json.dumps(stored))
    [record] = read_records([tmp_path])
    assert record.model_dump() == stored
    own = examples_of([record, record])[split_of(Pair("key", "bus"))]
    assert [row["completion"] for row in own.pairs] == ["a"]
    assert [(row["chosen"], row["rejected"]) for row in own.triplets] == [("a", "c")]
    assert "".join(split_of(pair)[1] for pair in all_pairs()[:12]) == "erereererrer"


def test_two_processes_share_the_pairs_with_real_models(server, endpoints_file, tmp_path):
    server.script = server_script
    (tmp_path / "pairs.csv").write_text("small,big\ncup,bus\nfork,cow\n")
    flags = [
        "--out=set",
        "--pairs=pairs.csv",
        "--llm=open:a",
        "--candidates=1",
        "--steps=1",
        "--json",
    ]
    flags += [
        f"--render={save_pipeline(tmp_path / 'sd', 'SD15')}",
        "--preset=small",
        f"--models={MODELS}",
    ]
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    shared |= {"PROMPT_ATELIER_ENDPOINTS": str(endpoints_file), "OMP_NUM_THREADS": "1"}
    shards = [
        subprocess.Popen(
            [sys.executable, "-m", "prompt_atelier.cli", "dataset", *flags, "--device=cpu"],
            cwd=tmp_path,
            env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    built = [json.loads(shard.communicate(timeout=300)[0])["pair"] for shard in shards]
    assert built == ["cup,bus", "fork,cow"]
    assert len(read_records([tmp_path / "set"])) == len(server.requests) == 2
    assert (tmp_path / "set/pairs-train.jsonl").is_file()


@pytest.mark.parametrize(
    "table",
    [
        "image,small,big\nhit.png,button,walrus\nblank.png,button,walrus\nhit.png,cup,cups\n",
        '\ufeffsep=;\r\nMy pictures;;;\r\n Big;Image;SMALL;\r\nWalrus;"hit.png";A button;\r\n'
        ";;;\r\nwalrus;.\\blank.png;button\r\ncup;x;cup",
    ],
)
def test_size_score_gives_a_line_for_each_row(command, renderer, tmp_path, table):
    (tmp_path / "own").mkdir()
    blocks(200, 100).save(tmp_path / "own/hit.png")
    blocks(0, 0).save(tmp_path / "own/blank.png")
    (tmp_path / "own/pairs.csv").write_text(table, "utf-8", newline="")
    status, out, _ = command("size-score", "--pairs=own/pairs.csv", "--json", "--out=shown")
    hit, blank, same = map(json.loads, out.splitlines())
    assert (hit["score"], hit["small_area"], hit["big_area"], hit["small"]) == (
        1.5,
        40_000,
        10_000,
        "button",
    )
    assert (status, blank["score"], "two different" in same["error"]) == (1, -3.375, True)
    assert (tmp_path / hit["overlay"]).is_file()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a.png,cup,bus", "names these columns"),
        ("image,small,big", "no rows"),
        ("image,small,big\na,b.png,cup,bus", "more cells"),
    ],
)
def test_a_faulty_table_is_named(command, tmp_path, table, message):
    (tmp_path / "pairs.csv").write_text(table)
    assert message in command("size-score", "--pairs=pairs.csv")[2]


def test_table_1_compares_the_ways_of_prompting(command, renderer, tmp_path):
    renderer.chance = 0.3
    rows = [f"Other,{pair},a {pair.small}" for pair in all_pairs()]
    (tmp_path / "other.csv").write_text("\n".join(["method,small,big,prompt", *rows]))
    flags = [
        "--llm=open:a",
        "--render=blocks",
        "--limit=8",
        "--prompts=other.csv",
        "--candidates=4",
    ]
    _, out, _ = command("evaluate", "rewrites", *flags, "--json")
    other, base, model, verified = map(json.loads, out.splitlines())
    assert (other["method"], other["accuracy"], base["accuracy"], model["renders"]) == (
        "Other",
        0,
        0,
        1,
    )
    assert verified["accuracy"] > 2 * model["accuracy"] > 0


def test_table_2_gives_f1_for_each_ablation(command, renderer, tmp_path):
    for name, sides in {"hit": (200, 100), "miss": (100, 200), "speck": (200, 10)}.items():
        blocks(*sides).save(tmp_path / f"{name}.png")
    rows = ["image,small,big,label", "hit.png,a,b,TRUE", "miss.png,a,b,no", "speck.png,a,b,0"]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    _, out, _ = command("evaluate", "size", "labels.csv", "--json")
    assert [json.loads(line)["f1"] for line in out.splitlines()] == [1, 1, 1, 0.6667, 0.6667]
