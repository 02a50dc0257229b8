"""`prompt-atelier run`, against real ComfyUIs."""

import csv
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

from prompt_atelier.cli.main import main
from prompt_atelier.cli.run.server import Lost, Server
from scripts.host import free_port, running_host
from testbed.graphs import bundled, node

WORKFLOW = {
    "1": node("EmptyImage", width=8, height=8, batch_size=1, color=0)
    | {"_meta": {"title": "Tile"}},
    "2": node("SaveImage", images=["1", 0], filename_prefix="tile"),
}


@pytest.fixture
def run(host, tmp_path, monkeypatch, capsys):
    def run(table, workflow=WORKFLOW, servers=(host.url,)):
        Path("flow.json").write_text(json.dumps(workflow))
        if not isinstance(table, Path):
            Path("jobs.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        name = table if isinstance(table, Path) else "jobs.csv"
        capsys.readouterr()
        flags = [f"--table={name}", "--json", "--patience=1", *(f"--server={s}" for s in servers)]
        status = main(["run", "flow.json", *flags])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    monkeypatch.chdir(tmp_path)
    return run


def runs_on(*hosts):
    return sum(len(host.call("/history")) for host in hosts)


def test_rows_come_back_a_bad_one_fails_alone_and_a_second_run_does_only_what_is_new(run, host):
    table = "sep=;\r\ntile.Width;1.color;# note\r\n16;255;=1+1\r\nwide;1;\r\n0;2;\r\n;65 280;é\r\n"
    status, rows, _ = run(table.encode("cp1252"))
    assert status == 1 and [each["row"] for each in rows] == [1, 2, 3, 4]
    assert "not a whole number" in rows[1]["error"] and "width" in rows[2]["error"]
    images = [Image.open(rows[n]["files"][0]) for n in (0, 3)]
    assert [(i.width, i.getpixel((0, 0))) for i in images] == [(16, (0, 0, 255)), (8, (0, 255, 0))]
    with Path("jobs-results/results.csv").open(encoding="utf-8-sig") as file:
        assert [row["# note"] for row in csv.DictReader(file)] == ["'=1+1", "", "", "é"]
    assert Image.open("jobs-results/contact-sheet-1.jpg").width > 500

    before = runs_on(host)
    status, again, _ = run("My jobs\n\n1.width,1.color\n24,3\n,65280\n16,255\n")
    assert (status, runs_on(host) - before, again[2]["files"]) == (0, 1, rows[0]["files"])


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("1.widht", "does not exist. Node 1 takes: width"),
        ("1.color,Tiles.width", "names no node.*1 .Tile"),
        ("Tiles.width", "NODE.input.*1 .Tile"),
        ("2.images", "is wired"),
        ("1.width,Tile.width", "the same input"),
        ("width", "NODE.input"),
    ],
)
def test_columns_are_checked_before_the_first_job(run, host, header, message):
    before = runs_on(host)
    status, rows, err = run(f"{header}\n16\n")
    assert (status, rows, runs_on(host)) == (1, [], before) and re.search(message, err)


def test_a_workbooks_pictures_are_uploaded(run):
    workflow = {"1": node("LoadImage", image="none.png"), "2": WORKFLOW["2"]}
    Image.new("RGB", (12, 9), "red").save("été 1.png")
    book = openpyxl.Workbook()
    for row in (["My jobs"], ["LoadImage.image"], ["été 1.png"], ["gone.png"]):
        book.active.append(row)
    book.save("jobs.xlsx")
    _, [found, gone], _ = run(Path("jobs.xlsx"), workflow)
    assert Image.open(found["files"][0]).size == (12, 9) and "no file 'gone.png'" in gone["error"]


def test_a_book_and_its_reports_come_back_from_cells_of_several_lines(run):
    table = 'AtelierScenes.scenes\n"A road, at dawn.\nThe heron, asleep."\n'
    _, [row], _ = run(table, bundled("scene_book"))
    assert {Path(file).suffix for file in row["files"]} == {".pdf", ".png"}
    assert (
        len(json.loads(Path(row["report"]).read_bytes())["21"]["report"][0]["story"]["panels"]) == 2
    )


def test_rows_that_one_server_refuses_go_to_the_other(run, host, tmp_path):
    only_here = WORKFLOW | {"3": node("ShowTensor", images=["1", 0])}
    with running_host(tmp_path / "second", log_file=tmp_path / "log.txt") as second:
        table = "\n".join(["1.width", *map(str, range(2, 12)), "0"])
        _, [*good, bad], _ = run(table, only_here, servers=(host.url, second.url))
    assert [row.get("server") for row in good] == [host.url] * 10
    assert f"{host.url} refused it" in bad["error"] and f"{second.url} refused it" in bad["error"]


def test_a_server_that_answers_between_two_drops_is_not_given_up(run, server, monkeypatch):
    """The row runs for as long as the language model's reply is held."""
    ended, drops = Server.ended, []

    def flaky(self, run_id):
        if not drops or (len(drops) == 1 and time.monotonic() > drops[0] + 3):
            drops.append(time.monotonic())
            raise Lost("The connection dropped.")
        if len(drops) == 2:
            server.answering.set()
        return ended(self, run_id)

    monkeypatch.setattr(Server, "ended", flaky)
    with server.holding_replies():
        status, _, err = run("MSPRRefine.max_rounds\n1\n", bundled("poem_prompts"))
    assert (status, len(drops)) == (0, 2), err


def test_after_a_kill_and_a_lost_server_no_row_is_lost_or_done_twice(run, host, tmp_path):
    table = "\n".join(["1.color", *map(str, range(1000, 1300))])
    Path("flow.json").write_text(json.dumps(WORKFLOW))
    Path("jobs.csv").write_text(table)
    program = "import sys; from prompt_atelier.cli.main import main; main(sys.argv[1:])"
    program += "; assert 'torch' not in sys.modules"
    with running_host(tmp_path / "second", log_file=tmp_path / "log.txt") as second:
        command = [sys.executable, "-c", program, "run", "flow.json", "--table=jobs.csv", "--json"]
        command += [f"--server={host.url}", f"--server={second.url}/", "--patience=1"]
        before = runs_on(host)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as killed:
            [killed.stdout.readline() for _ in range(20)]
            killed.kill()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as resumed:
            lines = [resumed.stdout.readline() for _ in range(100)]
            second.process.kill()
            lines += resumed.stdout.readlines()
    rows = [json.loads(line) for line in lines]
    colours = [Image.open(row["files"][0]).getpixel((0, 0)) for row in rows]
    assert [256 * green + blue for _, green, blue in colours] == list(range(1000, 1300))
    here = sum(row["server"] == host.url for row in rows)
    assert resumed.returncode == 0 and runs_on(host) - before == here < 300

    status, _, err = run(table, servers=[f"127.0.0.1:{free_port()}"])
    assert status == 1 and "does not answer" in err
