"""A picture with the regions of a finding tinted on it, and a legend below."""

from collections.abc import Sequence

from PIL import Image, ImageChops, ImageDraw, ImageFilter

from ..core.images import flattened
from ..core.judging import Finding
from .themes import THEMES
from .typeset import text_image

_THEME = THEMES["night"]
# Told apart with any kind of colour blindness.
_TINTS = ("#ffb000", "#4d9fff")
_WIDTH, _MARGIN, _TEXT = 1024, 24, 30
_TALLEST = 2048


def draw_overlays(image: Image.Image, findings: Sequence[Finding]) -> list[Image.Image]:
    """One for each finding. Pictures of one size give overlays of one size."""
    scale = min(_WIDTH / image.width, _TALLEST / image.height)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    picture = flattened(image).resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    return [_overlay(picture.copy(), scale, finding) for finding in findings]


def _overlay(picture: Image.Image, scale: float, finding: Finding) -> Image.Image:
    """Draws on `picture`. Regions with one label have one tint."""
    tints = dict(zip(dict.fromkeys(each.label for each in finding.regions), _TINTS, strict=False))
    size = picture.size
    for region in finding.regions:
        tint = tints.get(region.label, _TINTS[-1])
        if region.mask is None and region.box:
            corners = [scale * each for each in region.box]
            ImageDraw.Draw(picture).rectangle(corners, outline=tint, width=5)
            continue
        inside = region.stencil(size)
        picture.paste(tint, mask=inside.point(lambda value: value * 0.4))
        core = inside.filter(ImageFilter.BoxBlur(3)).point(lambda value: 255 * (value > 250))
        picture.paste(tint, mask=ImageChops.subtract(inside, core))

    line = round(1.5 * _TEXT)
    page = Image.new("RGB", (_WIDTH, size[1] + 2 * _MARGIN + 3 * line), _THEME.paper)
    page.paste(picture, ((_WIDTH - size[0]) // 2, 0))
    canvas, top = ImageDraw.Draw(page), size[1] + _MARGIN
    _write(page, finding.sentence, "#7fd68a" if finding.passed else "#ff8f7a", _MARGIN, top)
    for label, tint in tints.items():
        top += line
        canvas.rounded_rectangle((_MARGIN, top + 10, _MARGIN + 22, top + 32), 4, tint)
        _write(page, label, _THEME.ink, _MARGIN + 36, top)
    return page


def _write(page: Image.Image, text: str, colour: str, left: int, top: int) -> None:
    words = text_image(text, _TEXT, colour, _WIDTH - _MARGIN - left, one_line=True)
    page.paste(words, (left, top), words)
