"""Image files, and a folder of them with one sub-folder per class."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from sweeps.common.wording import counted
from sweeps.data import limits
from sweeps.data.finding.files import File, is_hidden
from sweeps.data.finding.parts import part_of
from sweeps.data.images.tones import Tones
from sweeps.data.table import some
from sweeps.errors import InputError

IMAGE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")
GREY_NOTE = "Colour images are read as grey (data.color = true keeps the colours)."
LONGEST_SIDE = 256
_DECODERS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_MOST_NAMED = 50
_TURNS = {  # by EXIF's orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Listing:
    """The images of a folder, with the name of each one's sub-folder."""

    files: list[File]
    labels: list[str]
    notes: list[str]
    folders: list[str]  # that torchvision's ImageFolder counts, hidden ones too


def names_images(texts: Sequence[str]) -> bool:
    return bool(texts) and all(text.lower().endswith(IMAGE_EXTENSIONS) for text in texts[:100])


def list_images(folder: File, by_top_folder: bool) -> Listing:
    """The images at any depth below each sub-folder. Hidden files and other files are stray."""
    files, labels, stray = [], [], []
    try:
        children = folder.children(recursive=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error}") from None
    empty, counted_folders = set(), set()
    tops_of_inner: dict[str, set[str]] = defaultdict(set)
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
            if len(parts) > 2:
                tops_of_inner[parts[-2]].add(parts[0])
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
    repeated = sorted(name for name, tops in tops_of_inner.items() if len(tops) > 1 and not part_of(name)[0])
    if len(repeated) > 1 and not by_top_folder:
        raise InputError(
            f"The classes in {folder} may be its sub-folders, {some(sorted(set(labels)), 3)}, or the folders within "
            f"those, {some(repeated, 3)}. For the first, set data.label = 0. For the second, end data.source with "
            '"/*/"; data.domain_by_file then makes each sub-folder a domain.'
        )
    notes = [f"{folder.name}: {counted(len(files), 'image')}, labelled by sub-folder."]
    for names, what in ((stray, "stray file"), (sorted(empty - set(labels)), "imageless folder")):
        if names:
            notes.append(f"{folder.name}: skipped {counted(len(names), what)}: {some(names, 3)}.")
    return Listing(files, labels, notes, sorted(counted_folders))


class Decoded(NamedTuple):
    """Image files as arrays."""

    images: list[np.ndarray]
    tones: Tones  # that suit their values
    notes: list[str]


def read_images(
    files: list[File], color: bool | None, tones: Tones, keep: Callable[[np.ndarray], np.ndarray]
) -> Decoded:
    """What `keep` makes of each file's pixels, upright and from 0 to 255. Without `color`, each keeps what it has."""
    images, n_bytes, n_shrunk, any_color = [], 0, 0, False
    extremes: dict[str, list[float]] = {"I": [], "F": []}
    unreadable = []
    with warnings.catch_warnings(action="ignore"):  # of large images, and of odd metadata
        for file in files:
            try:
                with _opened(file) as image:
                    n_shrunk += max(image.size) > LONGEST_SIDE
                    any_color |= Image.getmodebase(image.mode) != "L"
                    if image.mode[0] in extremes:
                        extremes[image.mode[0]] += _extremes(file, image)
                    pixels = _pixels(image, color, tones)
            except _UnreadableError as error:
                unreadable.append(str(error))
                continue
            images.append(keep(pixels))
            n_bytes += images[-1].nbytes
            limits.check_bytes("The image folder", n_bytes, "bytes of pixels")
    if unreadable:
        raise InputError(_naming_each(unreadable))
    notes = [GREY_NOTE] if any_color and color is False else []
    if n_shrunk:
        notes.append(f"Shrank {counted(n_shrunk, 'image')} to {LONGEST_SIDE} pixels on the longer side.")
    return Decoded(images, Tones.covering(extremes["I"], extremes["F"]), notes)


def _naming_each(problems: Sequence[str]) -> str:
    if len(problems) == 1:
        return f"{problems[0]}. Repair or remove it."
    more = f"; and {len(problems) - _MOST_NAMED:,} more" if len(problems) > _MOST_NAMED else ""
    return f"{len(problems):,} images cannot be read: {'; '.join(problems[:_MOST_NAMED])}{more}. Repair or remove them."


class _UnreadableError(Exception):
    """Says what is wrong with one image."""


def _extremes(file: File, image: Image.Image) -> list[float]:
    values = np.asarray(image)
    if not np.isfinite(values).all():
        raise _UnreadableError(f"{file} has pixels that are infinite or missing")
    return [float(values.min()), float(values.max())]


@contextmanager
def _opened(file: File) -> Iterator[Image.Image]:
    with file.open() as stream:
        try:
            image = Image.open(stream, formats=_DECODERS)
            limits.check_limit(str(file), image.width * image.height, limits.MAX_IMAGE_PIXELS, "pixels")
            yield image
        except (InputError, _UnreadableError, MemoryError):
            raise
        except Image.DecompressionBombError:
            raise InputError(f"{file} is too large: the limit is {limits.MAX_IMAGE_PIXELS:,} pixels.") from None
        except Exception:  # Pillow's decoders raise errors of many classes
            raise _UnreadableError(f"{file} is truncated, or is no image") from None


def decoded(stream: IO[bytes], color: bool, tones: Tones) -> np.ndarray:
    """One image file's pixels, as `read_images` gives them."""
    return _pixels(Image.open(stream, formats=_DECODERS), color, tones)


def _pixels(image: Image.Image, color: bool | None, tones: Tones) -> np.ndarray:
    may_have_color = Image.getmodebase(image.mode) != "L" if color is None else color
    image = _upright(image, may_have_color, 2 * LONGEST_SIDE, tones)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BILINEAR)
    pixels = np.asarray(image)
    if color is None and pixels.ndim == 3 and is_grey(pixels):
        return pixels[..., 0].copy()
    return with_three_colours(pixels) if color else pixels


def is_grey(pixels: np.ndarray) -> bool:
    """Whether red, green and blue, along the last axis, are equal everywhere."""
    return bool((pixels[..., 1:] == pixels[..., :1]).all())


def with_three_colours(pixels: np.ndarray) -> np.ndarray:
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels


def in_colour(stream: IO[bytes], side: int, tones: Tones) -> Image.Image:
    """An image file as RGB, for use at a size of at most `side` pixels."""
    return _upright(Image.open(stream, formats=_DECODERS), True, side, tones).convert("RGB")


def _upright(image: Image.Image, color: bool, side: int, tones: Tones) -> Image.Image:
    image.draft(None, (side, side))  # a large JPEG decodes much faster at a reduced size
    image.load()  # which already turns a TIFF upright
    # Pillow's exif_transpose also writes the other tags anew, and fails on the odd ones of some cameras.
    if (turn := _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(turn)
    if image.mode[0] in "IF":  # Pillow's own conversion would clip the values to 255
        black, white = tones.of_floats if image.mode == "F" else tones.of_integers
        return Image.fromarray((np.asarray(image, np.float32) - black) / ((white - black) / 255))
    if image.has_transparency_data:  # else ink on a clear ground turns black on black
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB" if color else "L")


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


def as_bytes(pixels: np.ndarray, white: float) -> np.ndarray:
    """Pixels from 0 to `white` as those of an ordinary image. Any overshoot is cut off."""
    return np.rint(pixels * (255 / white)).clip(0, 255).astype(np.uint8)
