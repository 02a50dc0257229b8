"""Seeded inputs of two sizes, and the stand-ins for models that do not download everywhere."""

import json
import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL import Image

from prompt_atelier.methods.autocontra.objects import LARGE, SMALL
from testbed.world.sizes import save_attempts, street

CLIP, PIPELINE = "clip", "pipeline"
NO_STYLE = "No style was found"
"""How a mood board may end, after all its work, since the embedder's weights are random."""
SIDE, STEPS = 512, 6
CHECKS = "1 stop sign\nno dog\nstop sign left of clock"
_LARGE_SCALE = 6
_VERBS = ("waits beside", "dreams of", "circles", "calls to", "sleeps beneath", "has forgotten")
_HOURS = ("at dawn,", "in the rain,", "all winter.", "by lamplight;", "until noon.")
_EVERYDAY = ("cup", "fork", "spoon", "apple", "book"), ("bus", "cow", "truck", "horse", "train")


@dataclass(frozen=True)
class Case:
    """`folder` holds the stand-in models, and gets the case's files."""

    folder: Path
    seed: int
    is_large: bool

    def count(self, small: int) -> int:
        return small * (_LARGE_SCALE if self.is_large else 1)

    @cached_property
    def own(self) -> Path:
        folder = self.folder / f"case-{self.seed}"
        folder.mkdir(exist_ok=True)
        return folder

    def verses(self, lines: int) -> str:
        pick = random.Random(self.seed).choice
        made = [
            f"The {pick(SMALL)} {pick(_VERBS)} the {pick(LARGE)} {pick(_HOURS)}"
            + "\n" * (number % 4 == 3)
            for number in range(self.count(lines))
        ]
        return "\n".join(made)

    @property
    def prompt(self) -> str:
        return f"a poster of a {random.Random(self.seed).choice(LARGE)}"

    @property
    def pair(self) -> tuple[str, str]:
        small, big = map(random.Random(self.seed).choice, _EVERYDAY)
        return small, big

    def file(self, name: str, text: str) -> str:
        (self.own / name).write_text(text, encoding="utf-8")
        return str(self.own / name)

    def pictures(self, count: int) -> list[Path]:
        """A stop sign and a clock under film grain: 0.25 megapixels, or 4 in a large case."""
        draw, paths = random.Random(self.seed), []
        for number in range(self.count(count)):
            paths.append(self.own / f"{self.seed}-{number}.jpg")
            picture = street(draw.randint(70, 140), draw.randint(70, 140))
            picture = picture.resize((2560, 1600)) if self.is_large else picture
            grain = Image.effect_noise(picture.size, 60).convert("RGB")
            Image.blend(picture, grain, 0.06).save(paths[-1], quality=90)
        return paths

    def table(self) -> str:
        rows = [f'{path.name},stop sign,clock,true,"{CHECKS}"' for path in self.pictures(1)]
        return self.file("table.csv", "\n".join(["image,small,big,label,checks", *rows]))

    def pairs(self) -> str:
        return self.file("pairs.csv", "small,big\n" + ",".join(self.pair))

    def briefs(self) -> str:
        case = {"short_description": self.prompt, "long_description": self.verses(2)}
        return self.file("cases.json", json.dumps([case]))

    def attempts(self) -> str:
        save_attempts(self.own, self.count(16))
        return str(self.own)


def save_stand_ins(folder: Path) -> None:
    """CLIP ViT-B-32 at its real size, and a tiny SDXL, both with random weights."""
    import open_clip
    from safetensors.torch import save_file

    from testbed.tiny_models import save_pipeline

    save_pipeline(folder / PIPELINE, "SDXL")
    config, target = open_clip.get_model_config("ViT-B-32"), folder / CLIP
    target.mkdir()
    (target / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), target / "open_clip_model.safetensors")
