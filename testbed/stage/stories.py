"""Stories of two characters, painted by the trained painters in a real ComfyUI and read back."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, count

import numpy as np
from PIL import Image

from scripts.host import RunError
from testbed.graphs import node

from .captions import USUAL_SIZE
from .graphs import SAMPLING, studio
from .reading import read
from .world import BACKGROUNDS, KINDS, PLACES, TRAITS, Figure, picture

_SHEET_PLACE = 3, 2


@dataclass(frozen=True)
class Tale:
    seed: int
    cast: list[Figure]
    """As the artist has drawn each."""
    panels: list[tuple[dict[str, str], str]]
    """Each character's place by its kind, and the background."""

    def scene(self, number):
        places, background = self.panels[number]
        figures = " and ".join(f"the {kind} on the {place}" for kind, place in places.items())
        return f"{figures} in the {background}"


def tale(seed):
    """Each character is alone in two panels, and both are in two. No trait is ever named."""
    rng = random.Random(seed)
    kinds = rng.sample(KINDS, 2)
    looks = [tuple(map(rng.choice, TRAITS.values())) for _ in kinds]
    cast = [
        Figure(k, look, USUAL_SIZE[k], *_SHEET_PLACE) for k, look in zip(kinds, looks, strict=True)
    ]
    places = [{kind: rng.choice(PLACES)} for kind in kinds * 2]
    places += [dict(zip(kinds, rng.sample(PLACES[:2], 2), strict=True)) for _ in range(2)]
    backgrounds = [each for each in BACKGROUNDS if each != "plain"]
    return Tale(seed, cast, [(own, rng.choice(backgrounds)) for own in places])


def board(host, told, own_sheets=False, **settings):
    """A Story Board node for `studio`."""
    cast = [{"id": each.kind, "name": each.kind} for each in told.cast]
    for member, figure in zip(cast, told.cast, strict=True) if own_sheets else ():
        member["sheet"] = {"file": f"{figure.kind}-{told.seed}.png"}
        (host.base / "input").mkdir(exist_ok=True)
        picture([figure], "plain").save(host.base / "input" / member["sheet"]["file"])
    panels = [
        {"id": str(n), "scene": told.scene(n), "members": [*places], "seed": 10 * told.seed + n}
        for n, (places, _) in enumerate(told.panels)
    ]
    values = {"seed": told.seed, "rate": 0, "references": 1, "max_rounds": 1} | settings
    story = json.dumps({"cast": cast, "panels": panels})
    return node("AtelierStory", renderer=["renderer", 0], story=story, **values)


def take(host, name):
    return Image.open(host.base / "input/atelier/takes" / name)


def on_the_board(host, family, tales, cfg=None, **how):
    """For each tale, its panels and its characters' sheets."""
    graph, painted = studio(family, cfg=cfg or SAMPLING[family]["cfg"]), []
    for told in tales:
        for seed in count(told.seed):
            try:
                outputs = host.run(graph | {"board": board(host, told, seed=seed, **how)})
                break
            except RunError as error:  # An artist would paint other sheets too.
                if "is blank" not in str(error):
                    raise
        story = outputs["board"]["report"][0]["story"]
        sheets = [take(host, each["sheet"]["picture"]) for each in story["cast"] if each["sheet"]]
        painted.append(([take(host, each["picture"]) for each in story["panels"]], sheets))
    return painted


def by_the_paper(host, family, tales, **settings):
    """The same from Consistent Self-Attention and a stock sampler. There are no sheets."""
    painted = []
    for told in tales:
        scenes = [told.scene(n) for n in range(len(told.panels))]
        casts = ["\n".join(places) for places, _ in told.panels]
        given = {
            "positive": ["positive", 0],
            "negative": ["negative", 0],
            "latent_image": ["empty", 0],
        }
        values = {"rate": 0.5, "references": 2, "start": 0.1, "seed": told.seed} | settings
        graph = {
            "painter": node("StagePainter", ckpt_name=family),
            "scenes": node("TextList", texts=json.dumps(scenes)),
            "casts": node("TextList", texts=json.dumps(casts)),
            "positive": node(
                "AtelierEncodePanels",
                clip=["painter", 1],
                prompts=["scenes", 0],
                characters=["casts", 0],
            ),
            "negative": node("CLIPTextEncode", clip=["painter", 1], text=""),
            "empty": node("EmptyLatentImage", width=64, height=64, batch_size=len(scenes)),
            "patch": node("ConsistentSelfAttentionPatch", model=["painter", 0], **values),
            "sampler": node(
                "KSampler",
                model=["patch", 0],
                **given,
                **SAMPLING[family],
                seed=told.seed,
                denoise=1,
            ),
            "decode": node("VAEDecode", samples=["sampler", 0], vae=["painter", 2]),
            "out": node("PreviewImage", images=["decode", 0]),
        }
        painted.append(([Image.open(host.saved(f)) for f in host.run(graph)["out"]["images"]], []))
    return painted


def measure(told, panels, sheets):
    """Lists of what held and what did not. Traits are compared where the character was found."""
    found, held = defaultdict(list), defaultdict(list)
    for (places, background), image in zip(told.panels, panels, strict=True):
        seen = read(image)
        clean = np.asarray(picture(seen.figures, seen.background), int)
        held["pixel_error"].append(np.abs(np.asarray(image) - clean).mean())
        held["background"].append(seen.background == background)
        held["extra_figure"].append(len(seen.figures) > len(places))
        for kind, place in places.items():
            figures = seen.of_kind(kind)[:1]
            held["place"].append(any(each.is_at(place) for each in figures))
            found[kind] += [(each, len(places) > 1) for each in figures]
    # With no sheet, a character's first picture is its reference.
    drawn = {
        c.kind: read(sheet).of_kind(c.kind) for c, sheet in zip(told.cast, sheets, strict=False)
    }
    references = {k: (drawn.get(k) or [f for f, _ in own])[0] for k, own in found.items() if own}
    for kind, reference in references.items():
        for (one, _), (other, _) in combinations(found[kind], 2):
            held["between_panels"] += [a == b for a, b in zip(one.look, other.look, strict=True)]
        rival = next((each for other, each in references.items() if other != kind), reference)
        for figure, has_company in (each for each in found[kind] if each[0] is not reference):
            traits = list(zip(figure.look, reference.look, rival.look, strict=True))
            held["with_reference"] += [own == meant for own, meant, _ in traits]
            held["layout_copied"].append(figure.box == reference.box)
            if has_company:
                held["leaked"] += [
                    own == theirs for own, meant, theirs in traits if meant != theirs
                ]
    return held
