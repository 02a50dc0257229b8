"""Gives a ComfyUI's user folder the tiny node pack, and the test world's CLIP as "world"."""

import shutil
from pathlib import Path

from testbed.samples import WORLD_CLIP


def install_stand_ins(base):
    shutil.copytree(Path(__file__).with_name("tiny_pack"), base / "custom_nodes/tiny_pack")
    shutil.copytree(WORLD_CLIP, base / "models/atelier/world")
