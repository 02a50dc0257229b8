"""Places a picture in a frame."""

from PIL import Image


def paste_fitted(
    page: Image.Image, picture: Image.Image, corner: tuple[int, int], size: tuple[int, int]
) -> None:
    """As large as fits, centred and never cropped."""
    scale = min(size[0] / picture.width, size[1] / picture.height)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    fitted = picture.convert("RGBA").resize((width, height), Image.Resampling.LANCZOS, None, 2)
    left, top = corner[0] + (size[0] - width) // 2, corner[1] + (size[1] - height) // 2
    page.paste(fitted, (left, top), fitted)
