"""Image files, and a folder of them with one sub-folder per class."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from sweeps.common.wording import counted
from sweeps.data import limits
from sweeps.data.files import File, is_hidden
from sweeps.data.parts import part_of
from sweeps.data.table import some
from sweeps.errors import InputError

IMAGE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")
GREY_NOTE = "Colour images are read as grey (data.color = true keeps the colours)."
LONGEST_SIDE = 256
_DECODERS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


@dataclass(frozen=True)
class Listing:
    """The images of a folder, with the name of each one's sub-folder."""

    files: list[File]
    labels: list[str]
    notes: list[str]
    folders: list[str]  # that torchvision's ImageFolder counts, hidden ones too


def names_images(texts: Sequence[str]) -> bool:
    return bool(texts) and all(text.lower().endswith(IMAGE_EXTENSIONS) for text in texts[:100])


def list_images(folder: File) -> Listing:
    """The images at any depth below each sub-folder. Hidden files and other files are stray."""
    files, labels, stray = [], [], []
    try:
        children = folder.children(recursive=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error}") from None
    empty, counted_folders = set(), set()
    for child in children:
        parts = child.path.removeprefix(folder.path).strip("/").split("/")
        hidden = is_hidden("/".join(parts))
        if len(parts) > 1 and child.extension in IMAGE_EXTENSIONS:
            counted_folders.add(parts[0])
        if child.is_folder:
            empty |= set() if hidden else {parts[0]}
        elif hidden or len(parts) < 2 or child.extension not in IMAGE_EXTENSIONS:
            stray.append("/".join(parts))
        else:
            files.append(child)
            labels.append(parts[0])
    if not files:
        raise InputError(
            f"{folder} has no sub-folders with images, one for each class. "
            f"To pool the tables in a folder, use a glob such as {folder.name}/*.csv."
        )
    if len(set(labels)) > 1 and all(part_of(label)[0] for label in set(labels)):
        raise InputError(
            f"The sub-folders of {folder} are {some(sorted(set(labels)))}, which are splits, not classes. "
            "Give each a sub-folder for each class, or name a table of image paths and labels in data.source."
        )
    notes = [f"{folder.name}: {counted(len(files), 'image')}, labelled by sub-folder."]
    for names, what in ((stray, "stray file"), (sorted(empty - set(labels)), "imageless folder")):
        if names:
            notes.append(f"{folder.name}: skipped {counted(len(names), what)}: {some(names, 3)}.")
    return Listing(files, labels, notes, sorted(counted_folders))


def read_images(
    files: list[File], color: bool, keep: Callable[[np.ndarray], np.ndarray]
) -> tuple[list[np.ndarray], list[str]]:
    """What `keep` makes of each file's pixels, upright and from 0 to 255; and notes on what was done to them."""
    images, n_bytes, n_shrunk, any_color = [], 0, 0, False
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        for file in files:
            with file.open() as stream:
                try:
                    image = Image.open(stream, formats=_DECODERS)
                    limits.check_limit(str(file), image.width * image.height, limits.MAX_IMAGE_PIXELS, "pixels")
                    n_shrunk += max(image.size) > LONGEST_SIDE
                    any_color |= Image.getmodebase(image.mode) != "L"
                    pixels = _pixels(image, color)
                except InputError:
                    raise
                except Image.DecompressionBombError:
                    raise InputError(f"{file} is too large: the limit is {limits.MAX_IMAGE_PIXELS:,} pixels.") from None
                except (OSError, ValueError, SyntaxError):
                    raise InputError(f"{file} is truncated, or is no image. Repair or remove it.") from None
            if not np.isfinite(pixels).all():
                raise InputError(f"{file} has pixels that are infinite or missing.")
            images.append(keep(pixels))
            n_bytes += images[-1].nbytes
            limits.check_limit("The image folder", n_bytes, limits.MAX_FOLDER_BYTES, "bytes of pixels")
    notes = [GREY_NOTE] if any_color and not color else []
    if n_shrunk:
        notes.append(f"Shrank {counted(n_shrunk, 'image')} to {LONGEST_SIDE} pixels on the longer side.")
    return images, notes


def _pixels(image: Image.Image, color: bool) -> np.ndarray:
    image = _upright(image, color, 2 * LONGEST_SIDE)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BILINEAR)
    pixels = np.asarray(image)
    return np.dstack([pixels] * 3) if color and pixels.ndim == 2 else pixels


def in_colour(stream: IO[bytes], side: int) -> Image.Image:
    """An image file as RGB, for use at a size of at most `side` pixels."""
    return _upright(Image.open(stream, formats=_DECODERS), True, side).convert("RGB")


def _upright(image: Image.Image, color: bool, side: int) -> Image.Image:
    image.draft(None, (side, side))  # a large JPEG decodes much faster at a reduced size
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits to 255
        image = Image.fromarray(np.asarray(image, np.float32) / 257)
    elif image.mode == "F":
        image = Image.fromarray(np.asarray(image) * 255)
    else:
        if image.has_transparency_data:  # else ink on a clear ground turns black on black
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("RGB" if color else "L")
    return image


def resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An image at another size, by bilinear interpolation that averages where it shrinks."""
    if image.shape[:2] == shape[:2]:
        return image
    if image.ndim == 3:
        return np.dstack([resized(image[..., channel], shape) for channel in range(3)])
    floating = Image.fromarray(image.astype(np.float32))
    return np.asarray(floating.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """The luma of pixels whose last axis is red, green and blue, with Pillow's weights (ITU-R 601)."""
    return 0.299 * pixels[..., 0] + 0.587 * pixels[..., 1] + 0.114 * pixels[..., 2]
