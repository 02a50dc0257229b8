"""Input far past each limit, in a process that has little memory and time to spare."""

import subprocess
import sys

import pytest

PROGRAM = """
import resource, psutil
from pathlib import Path
from PIL import Image
from prompt_atelier.attention.rerolls import read_rerolls
from prompt_atelier.cli.files import read_images, read_text
from prompt_atelier.core.image_files import read_image
from prompt_atelier.core.errors import InputError
from prompt_atelier.core.names import read_pair
from prompt_atelier.core.render_settings import RenderSettings
from prompt_atelier.methods.ape.session import read_session
from prompt_atelier.methods.ape.turn import Brief
from prompt_atelier.methods.autocontra.settings import BudgetSettings, RewriteSettings
from prompt_atelier.methods.poemtale.cast import read_cast
from prompt_atelier.methods.poemtale.poem import read_poem
from prompt_atelier.methods.poemtale.refine import Story, refine_prompts
from prompt_atelier.methods.poemtale.scenes import read_scenes
from prompt_atelier.methods.poet.candidates import read_brief
from prompt_atelier.methods.poet.invert import invert_prompt
from prompt_atelier.methods.poet.profile import read_profile
from prompt_atelier.methods.poet.settings import ExpansionSettings, InversionSettings

text, dot = "word, 1\\n" * 10_000_000, Image.new("RGB", (1, 1))
with open("huge.txt", "wb") as file:
    file.truncate(10**10)
Image.new("1", (20_000, 20_000)).save("huge.png")
cases = [
    *(lambda read=read: read(text) for read in (read_poem, read_cast, read_profile, Brief)),
    *(lambda read=read: read(text) for read in (read_session, read_rerolls)),
    lambda: read_poem("a\\n" * 20_000),
    lambda: read_scenes(text, ""),
    lambda: read_pair(text, "bus"),
    lambda: read_brief(text, "", ""),
    lambda: refine_prompts(Story(["a verse"] * 10**6), None, None),
    lambda: invert_prompt([dot] * 10**6, "", None),
    lambda: read_text(Path("huge.txt")),
    lambda: read_image(Path("huge.png")),
    lambda: read_images([Path("huge.png")] * 10**4),
    lambda: InversionSettings(search_steps=10**9),
    lambda: ExpansionSettings(candidates=10**9),
    lambda: RewriteSettings(candidates=10**9),
    lambda: BudgetSettings(budget=10**9),
    lambda: RenderSettings(width=10**6),
]
room = psutil.Process().memory_info().vms + 100 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (room, room))
seconds = int(sum(psutil.Process().cpu_times()[:2])) + 5
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
for number, case in enumerate(cases):
    try:
        case()
    except InputError as error:
        assert len(str(error)) < 500
    else:
        raise SystemExit(f"case {number} was accepted")
print(len(cases))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")
def test_input_past_a_limit_is_refused_within_100_mb_and_5_s(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (0, "20\n"), run.stderr[-2000:]
