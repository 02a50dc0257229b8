import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from testbed.chat_server import storyteller
from testbed.samples import ORCHARD, ORCHARD_FILE, STANZAS, WORLD_CLIP
from testbed.tiny_models import save_pipeline
from testbed.world.scenes import WorldRenderer
from testbed.world.writer import server_script


def test_segment_prints_one_line_for_each_input_bad_ones_included(command, tmp_path):
    (tmp_path / "windows.txt").write_text(f"Bees\n\n{ORCHARD}", "utf-8-sig", newline="\r\n")
    (tmp_path / "empty.txt").write_text("")
    (tmp_path / "wide.txt").write_text(ORCHARD, "utf-16")
    files = [ORCHARD_FILE, "empty.txt", "wide.txt", "absent.txt", "windows.txt"]
    status, out, err = command("segment", *files, "--json")
    clean, empty, wide, absent, windows = map(json.loads, out.splitlines())
    assert status == 1
    assert (
        "empty" in empty["error"]
        and wide["segments"] == clean["segments"]
        and "path" in absent["error"]
    )
    assert "empty.txt: The poem is empty" in err
    assert (
        [s["text"] for s in clean["segments"]]
        == [s["text"] for s in windows["segments"]]
        == STANZAS
    )
    assert [
        (r["segments"][1]["first_line"], r["segments"][1]["last_line"]) for r in (clean, windows)
    ] == [(6, 9), (8, 11)]


def test_storyboard_without_a_renderer_says_that_it_is_text_only(command, tmp_path):
    (tmp_path / "cast.txt").write_text("Style: linocut\nthe boy (panel 2): red cap")
    status, out, _ = command(
        "storyboard", ORCHARD_FILE, "--llm=open:m", "--panels=2", "--cast=cast.txt"
    )
    assert status == 0
    assert "Prompt: Linocut. The boy, red cap. A view" in out and "text only" in out
    assert (tmp_path / "storyboards/orchard/page-01.png").is_file()


def test_storyboard_renders_and_never_overwrites(command, tmp_path):
    pipeline = save_pipeline(tmp_path / "sdxl", "SDXL")
    options = ["--llm=open:m", f"--render={pipeline}", "--steps=2", "--panels=3", "--json"]
    status, out, _ = command("storyboard", ORCHARD_FILE, ORCHARD_FILE, *options)
    first, second = map(json.loads, out.splitlines())
    assert status == 0
    assert all(s["prompt"].startswith("Ink and wash") for s in first["segments"])
    assert [Image.open(path).size for path in first["images"]] == [(64, 64)] * 3
    assert first["pages"] != second["pages"]
    assert Path(first["pages"][0]).read_bytes() == Path(second["pages"][0]).read_bytes()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--llm=gpt", "ENDPOINT:MODEL"),
        ("--llm=keyless:m", "NOT_SET_ANYWHERE"),
        ("--rate=2", "rate is 2.0"),
        ("--device=abacus", "abacus"),
        ("--cast=absent.txt", "absent.txt"),
    ],
)
def test_a_bad_option_is_reported_once_with_no_traceback(command, option, message):
    status, out, err = command("storyboard", ORCHARD_FILE, ORCHARD_FILE, option)
    assert (status, out) == (1, "")
    assert message in err and err.count("prompt-atelier:") == 1


def test_help_imports_no_model_library():
    code = (
        "import sys, prompt_atelier.cli.main; print({'torch', 'numpy', 'httpx2'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_command_switches_the_libraries_telemetry_off(monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)
    code = (
        "from prompt_atelier.cli.main import main; main(['rewrite', 'no pair']); "
        "from huggingface_hub import constants; print(constants.HF_HUB_DISABLE_TELEMETRY)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


@pytest.fixture
def world(command):
    return lambda *arguments: command(
        *arguments, f"--models={WORLD_CLIP.parent}", "--embedder=clip"
    )


def test_invert_reads_pictures_as_a_viewer_shows_them(world, tmp_path):
    pictures = WorldRenderer({}).images("a huge blue triangle in the snow", range(3))
    for name in ("clean", "odd"):
        (tmp_path / name).mkdir()
    pictures[2] = pictures[2].convert("L")
    for index, picture in enumerate(pictures):
        picture.convert("RGB").save(tmp_path / "clean" / f"{index}.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    pictures[0].rotate(90).save(tmp_path / "odd/0.PNG", exif=turned)
    pictures[1].convert("RGBA").save(tmp_path / "odd/1.png")
    Image.fromarray(np.array(pictures[2]).astype("uint16") * 257).save(tmp_path / "odd/2.png")
    (tmp_path / "odd/notes.txt").write_text("not a picture")
    clean, odd = (world("invert", name, "--search-steps=50", "--json") for name in ("clean", "odd"))
    assert clean[:2] == odd[:2] and "notes.txt" in odd[2]
    assert "triangle" in json.loads(clean[1])["traits"]
    assert "cannot be read as a picture" in world("invert", "odd/notes.txt")[2]


def test_expand_renders_inverts_and_saves(world, server, tmp_path):
    server.script = server_script
    (tmp_path / "taste.txt").write_text("Like: fog", "utf-8-sig")
    options = [f"--render={save_pipeline(tmp_path / 'sd', 'SD15')}", "--steps=2", "--llm=open:m"]
    options += [
        "--count=3",
        "--candidates=5",
        "--keep=2",
        "--search-steps=25",
        "--profile=taste.txt",
    ]
    status, out, _ = world("expand", "../a star", " ", *options, "--json")
    good, empty = map(json.loads, out.splitlines())
    assert (status, good["inversion"]["images"], good["profile"]) == (1, 3, "Like: fog")
    assert "prompt is empty" in empty["error"]
    assert sorted(path.stem for path in (tmp_path / "expansions/a-star").iterdir()) == [
        *("first-01", "first-02", "first-03", "picture-01", "picture-02", "report", "sheet")
    ]


def test_a_command_that_fails_late_does_not_pay_again(command, server, tmp_path):
    def failing(body):
        if (
            " ".join(STANZAS[6].split()[:4])
            in body["messages"][-1]["content"].partition("Passage: ")[2]
        ):
            time.sleep(0.5)
            return 402, {"error": "no credit"}
        return storyteller(body)

    arguments = ["storyboard", ORCHARD_FILE, "--llm=open:a", "--max-rounds=1"]
    server.script = failing
    assert command(*arguments)[0] == 1
    failed = [body for body in server.requests if failing(body)[0] == 402]
    server.reset()
    assert command(*arguments)[0] == 0
    assert sorted(map(str, server.requests)) == sorted(map(str, failed)) and len(failed) < 4
    assert not list((tmp_path / "kept").iterdir())


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--out=taken/in", "Give another --out"), ("--llm=stopped:a", "Start the server")],
)
@pytest.mark.parametrize(
    "job", [("storyboard", ORCHARD_FILE), ("expand", "a fox", "--render=none")]
)
def test_a_bad_folder_or_a_stopped_server_is_found_first(
    command, server, tmp_path, job, flag, message
):
    (tmp_path / "taken").write_text("a file")
    status, _, err = command(*job, "--llm=open:a", flag)
    assert status == 1 and message in err and not server.requests


def test_a_story_file_is_corrected_and_becomes_a_book(command, server, tmp_path):
    def run():
        server.reset()
        status, out, err = command("storyboard", "poem.txt", *flags)
        assert status == 0, err
        return json.loads(out), [Path(path).read_bytes() for path in json.loads(out)["images"]]

    flags = ["--llm=open:m", f"--render={save_pipeline(tmp_path / 'sd', 'SD15')}", "--steps=2"]
    flags += ["--story=story.json", "--book=8.5x8.5in", "--max-rounds=1", "--json"]
    (tmp_path / "poem.txt").write_text("\n\n".join(STANZAS[:3]))
    record, first = run()
    assert Path(record["pdf"]).read_bytes().startswith(b"%PDF")
    assert (
        Image.open(record["images"][1])
        .info["parameters"]
        .startswith(record["segments"][1]["prompt"])
    )
    story = json.loads((tmp_path / "story.json").read_text("utf-8"))
    assert json.loads(Image.open(record["pages"][0]).info["story"]) == story

    assert run()[1] == first and not server.requests
    (tmp_path / "poem.txt").write_text("\n\n".join(STANZAS[:3]).replace("a silver snail", "a toad"))
    second = run()[1]
    assert [a == b for a, b in zip(first, second, strict=True)] == [True, False, True]
    assert len(server.requests) == 1


def test_a_story_files_checks_are_refused_early_or_get_new_seeds(command, server, tmp_path):
    def run(*checks):
        if checks:
            story = json.loads(file.read_bytes())
            for panel, own in zip(story["panels"], checks, strict=True):
                panel["checks"] = own
            file.write_text(json.dumps(story))
        _, out, _ = command("storyboard", "poem.txt", "--story=story.json", *flags)
        return json.loads(out), json.loads(file.read_bytes())["panels"]

    file, flags = tmp_path / "story.json", ["--llm=open:m", "--max-rounds=1", "--json"]
    (tmp_path / "poem.txt").write_text("\n\n".join(STANZAS[:2]))
    flags.append("--panels=2")
    run()
    assert "Panel 1 is not checked yet. Add --render." in run("no zebra", "")[0]["notes"]
    flags += [f"--render={save_pipeline(tmp_path / 'sd', 'SD15')}", "--steps=1", "--budget=2"]
    record, panels = run("", "2 gulls")
    assert record["error"].startswith("Panel 2: The check '2 gulls'") and not panels[0]["takes"]

    record, panels = run("no zebra", "7 zebras")
    assert [(len(p["takes"]), p["checked"]["passed"]) for p in panels] == [(1, True), (2, False)]
    assert record["notes"][-1] == "Panel 2 fails its checks. Fails “7 zebras”: found none."
    assert run()[1] == panels
