"""Files as people save them, and commands that are stopped or run twice."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import openpyxl
import pytest
from PIL import Image

from prompt_atelier.backends.diffusers_renderer import DiffusersRenderer
from prompt_atelier.cli.files import read_images, read_text
from prompt_atelier.cli.run.cells import read_cell
from prompt_atelier.cli.tables import read_table, save_table
from prompt_atelier.core.errors import InputError
from prompt_atelier.core.pictures import RenderJob
from prompt_atelier.core.render_settings import RenderSettings
from prompt_atelier.methods.autocontra.recipe import following
from scripts.environment import MODELS, ROOT
from testbed.chat_server import storyteller
from testbed.samples import ORCHARD_FILE
from testbed.tiny_models import save_pipeline

TEXTS = [
    "small,big\r\ncrème brûlée,café\r\n",
    "é",
    "“Añoro el mar”, dijo la niña — y calló.",
    "plain",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", TEXTS)
def test_text_is_read_as_windows_saves_it(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("千山鸟飞绝，万径人踪灭。", "gbk"),
        ("古池や蛙飛び込む水の音", "shift_jis"),
        ("Белеет парус одинокой", "cp1251"),
    ],
)
def test_another_code_page_is_refused_and_not_misread(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match="Save it again as UTF-8"):
        read_text(tmp_path / "a")


def test_a_folder_gives_every_picture_as_a_viewer_shows_it_and_names_the_rest(tmp_path, capsys):
    Image.new("RGB", (8, 8), (128,) * 3).save(tmp_path / "a.jfif", "JPEG")
    (tmp_path / "b.HEIC").write_bytes((ROOT / "tests/data/grey.heic").read_bytes())
    Image.fromarray(np.full((8, 8), 0.5, "float32")).save(tmp_path / "c.tif")
    (tmp_path / "d.cr3").write_text("raw")
    greys = [image.getpixel((4, 4))[0] for image in read_images([tmp_path])]
    assert greys == pytest.approx([128] * 3, abs=2)
    assert "d.cr3" in capsys.readouterr().err


def test_an_unclosed_quote_is_named_and_a_cell_of_several_lines_is_not(tmp_path):
    (tmp_path / "a.csv").write_text('small,big\ncup,"bus\nfork,cow\nkey,van\n')
    with pytest.raises(InputError, match="quote before 'bus' is not closed"):
        read_table(tmp_path / "a.csv", ("small", "big"))
    (tmp_path / "a.csv").write_text('small,big,note\nant,bus,"tiny\ncat,car\nbee,ship\n')
    with pytest.raises(InputError, match="not closed"):
        read_table(tmp_path / "a.csv", ("small", "big"))
    (tmp_path / "a.csv").write_text('small,big,note\ncup,bus,"red,\nand wet"\nfork,cow\n')
    assert len(read_table(tmp_path / "a.csv", ("small", "big"))) == 2


def test_no_cell_that_we_write_is_a_formula(tmp_path):
    save_table([{"a": "=1+1", "b": "@x", "c": -1.5}], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "'=1+1,'@x,-1.5"


def test_a_second_run_must_follow_the_recipe_of_one_that_has_no_data_yet(tmp_path):
    with following({"seed": 1}, tmp_path), following({"seed": 1}, tmp_path):
        second = following({"seed": 2}, tmp_path)
        with pytest.raises(InputError, match="begun with seed 1"), second:
            pass
    with following({"seed": 2}, tmp_path):
        assert json.loads((tmp_path / "recipe.json").read_text()) == {"seed": 2}


def test_sigterm_keeps_the_paid_replies(server, endpoints_file, tmp_path):
    def stalling(body):
        if "Draft:" in body["messages"][-1]["content"]:
            server.closing.wait(30)
        return storyteller(body)

    server.script = stalling
    flags = ["--preset=small", f"--models={MODELS}", "--llm=open:a", "--panels=2"]
    variables = {"PROMPT_ATELIER_ENDPOINTS": str(endpoints_file), "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "prompt_atelier.cli", "storyboard", ORCHARD_FILE, *flags]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables) as process:
        while process.poll() is None and "Draft:" not in str(server.requests):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    [kept] = tmp_path.rglob("replies/*.json")
    assert sum("description" in reply for reply in json.loads(kept.read_text()).values()) == 2


def test_a_full_disk_is_named_whichever_library_meets_it(command, monkeypatch):
    def train(arguments):
        raise RuntimeError("[enforce fail at inline_container.cc] . unexpected pos 64 vs 0")

    monkeypatch.setattr("prompt_atelier.cli.train.run", train)
    assert "the disk is full" in command("train", "rewriter", "data")[2]


def test_a_pipeline_with_only_half_precision_files_renders(runtime, tmp_path):
    folder = save_pipeline(tmp_path / "sd", "SD15")
    for file in list(folder.rglob("*.safetensors")):
        file.rename(file.with_suffix(".fp16.safetensors"))
    renderer = DiffusersRenderer(str(folder), RenderSettings(steps=1), runtime)
    assert len(renderer.render([RenderJob("a fox", 0)])) == 1


@pytest.mark.parametrize("text", ["A 5€ note\nlies in the rain", "The moon ☾\nrises slow"])
def test_a_short_utf_8_text_with_one_sign_is_not_garbled(tmp_path, text):
    (tmp_path / "poem.txt").write_bytes(text.encode())
    assert read_text(tmp_path / "poem.txt") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("un café près de la forêt", "cp1252"),
        ("Größe: 5€, naïve señor", "cp1252"),
        ("Белеет парус одинокой в тумане моря", "cp1251"),
        ("żółta łódź płynie po jeziorze o świcie", "cp1250"),
        ("古池や蛙飛び込む水の音", "cp932"),
        ("一只红色的狐狸在雪地里奔跑", "gb18030"),
        ("눈 덮인 숲속의 붉은 여우", "cp949"),
    ],
)
def test_a_table_is_read_as_excel_saves_it_in_any_region(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(f"image;checks\r\na.png;{text}\r\n".encode(encoding))
    assert read_table(tmp_path / "a.csv", ("image", "checks"))[0]["checks"] == text


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        ("7,5", "FLOAT", 7.5),
        ("1\u00a0024", "INT", 1024),
        ("20.0", "INT", 20),
        ("WAHR", "BOOLEAN", True),
        ("Euler", ["euler"], "euler"),
        ("1.024", "INT", None),
        ("1,23457E+18", "INT", None),
        ("nan", "FLOAT", None),
        ("#N/A", "STRING", None),
        ("#DIV/0!", "STRING", None),
        ("#autumn", "STRING", "#autumn"),
    ],
)
def test_a_cell_gives_its_value_or_an_error_where_it_is_in_doubt(cell, kind, value):
    with pytest.raises(InputError) if value is None else nullcontext():
        assert read_cell(cell, [kind], None) == value


def test_a_table_whose_code_page_is_in_doubt_is_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes("prompt\r\nkırmızı şemsiye\r\n".encode("cp1254"))
    with pytest.raises(InputError, match="again as UTF-8"):
        read_table(tmp_path / "a.csv", ["prompt"])


def test_one_column_needs_no_quotes_around_its_commas(tmp_path):
    (tmp_path / "a.csv").write_text("prompt\r\na cat, in oil\r\n")
    assert read_table(tmp_path / "a.csv", ["prompt"]) == [{"prompt": "a cat, in oil"}]
    (tmp_path / "a.csv").write_text('prompt\r\n"a cat, in oil"\r\na dog; wet\r\n')
    assert [each["prompt"] for each in read_table(tmp_path / "a.csv", ["prompt"])][
        1
    ] == "a dog; wet"


def test_a_formula_that_was_never_computed_is_named(tmp_path):
    book = openpyxl.Workbook()
    for row in (["seed"], [1], ["=A2+1"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="formula in A3"):
        read_table(tmp_path / "a.xlsx", ["seed"])


def test_quotes_that_would_be_dropped_are_named(tmp_path):
    (tmp_path / "a.csv").write_text('prompt,seed\n"a cat, wet" ,1\na sign "OPEN",2\n')
    prompts = [row["prompt"] for row in read_table(tmp_path / "a.csv", ["prompt"])]
    assert prompts == ["a cat, wet", 'a sign "OPEN"']
    (tmp_path / "a.csv").write_text('prompt,seed\na cat,1\n"OPEN" on a sign,2\n')
    with pytest.raises(InputError, match="In line 3, a cell starts with a quote"):
        read_table(tmp_path / "a.csv", ["prompt"])
