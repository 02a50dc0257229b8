import re
import subprocess
import sys

from PIL import Image

from scripts.environment import ROOT


def test_the_demo_runs_a_poem_through_real_models_with_no_key():
    demo = subprocess.run(
        [sys.executable, "-X", "utf8", ROOT / "scripts/dev.py", "demo"],
        capture_output=True,
        encoding="utf-8",
    )
    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.count("Rounds: ") == 4
    assert "text only" in demo.stdout
    assert Image.open(re.search(r"^Saved (.+)$", demo.stdout, re.MULTILINE)[1]).width > 1000
