import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from prompt_atelier.attention.locating import Locator, features
from prompt_atelier.attention.sheet_picture import fitted
from prompt_atelier.core.pictures import Sheet


def mask_of(image, path):
    image.save(path / "sheet.png")
    return fitted(Sheet("Pip", "", path / "sheet.png"), (200, 100))[1]


@pytest.mark.parametrize("ground", ["white", "navy", (0, 0, 0, 0)])
def test_the_character_is_told_from_a_plain_or_clear_ground_with_its_white_shirt(tmp_path, ground):
    image = Image.new("RGBA", (400, 400), ground)
    ImageDraw.Draw(image).rectangle((100, 80, 199, 319), "white", "red", width=12)
    rows, columns = (mask_of(image, tmp_path) > 0.5).nonzero().T
    box = [int(each) for each in (columns.min(), rows.min(), columns.max(), rows.max())]
    assert box == pytest.approx([75, 20, 99, 79], abs=1) and len(rows) > 1400


def test_a_busy_picture_is_lent_whole_but_not_the_frame_around_it(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(50, 50, 3), dtype=np.uint8)
    mask = mask_of(Image.fromarray(noise), tmp_path)
    assert mask[:, 50:150].all() and not mask[:, :49].any()


@settings(max_examples=30)
@given(st.integers(0, 6), st.integers(0, 9), st.integers(0, 99))
def test_a_character_is_located_wherever_its_values_stand(row, column, seed):
    sheet, panel = torch.randn(2, 10, 12, 64, generator=torch.Generator().manual_seed(seed))
    mask = torch.zeros(10, 12, dtype=torch.bool)
    mask[3:7, 5:8] = True
    panel[row : row + 4, column : column + 3] += sheet[3:7, 5:8]
    own, seen = (features(x.flatten(0, 1)[None], (10, 12), (10, 12)) for x in (sheet, panel))
    locator = Locator([mask])
    locator.note(seen, [torch.nn.functional.normalize(own[0, mask.flatten()], dim=-1)])
    [offsets] = locator.offsets()
    assert offsets.tolist() == [[row - 3, column - 5]]
    assert locator.region(0, offsets)[0, 0, row : row + 4, column : column + 3].all()
