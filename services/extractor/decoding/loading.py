"""Opens raster files as libvips images, whose pixels are decoded as they are read."""

import io
import math
from typing import Any

import numpy as np
import pyvips
from PIL import BmpImagePlugin, Image
from PIL import TiffImagePlugin as tiff

from intarsia.errors import InvalidArgumentError
from intarsia.extractor.decoding import file_formats
from intarsia.extractor.decoding.framing import MAX_SIDE

PROFILE = "icc-profile-data"

# Loaders are called by name, so libvips never tries the many others that it has.
_LOADERS = {
    "JPEG": "jpegload_buffer",
    "PNG": "pngload_buffer",
    "WebP": "webpload_buffer",
    "AVIF": "heifload_buffer",
    "GIF": "gifload_buffer",
    "TIFF": "tiffload_buffer",
}
_JPEG_SHRINKS = 8, 4, 2
_MAX_WEBP_PIXELS = 25_000_000  # A WebP is held whole, so a box of a larger one gives up some detail.
_TIFF_YCBCR, _TIFF_LAB = 6, 8
_TIFF_JPEG, _TIFF_LZMA_AND_ZSTD = 7, {34925, 50000}


def load(data: bytes, kind: str, max_pixels: int) -> pyvips.Image:
    """The first frame, as stored. Its size is checked before any pixel is decoded."""
    is_animated_png = kind == "PNG" and b"acTL" in data[: data.find(b"IDAT")]
    if (kind in ("GIF", "TIFF", "HEIC", "AVIF") or is_animated_png) and file_formats.is_truncated(data, kind):
        raise file_formats.diagnosis(data, kind)  # Their decoders would make do with what is there.
    match kind:
        case "HEIC":
            return _load_heic(data, max_pixels)
        case "BMP":
            return _from_pillow(BmpImagePlugin.BmpImageFile(io.BytesIO(data)), max_pixels)
        case "TIFF":
            return _load_tiff(data, max_pixels)
        case _:
            return _checked(_open(data, kind), max_pixels)


def reduced(image: pyvips.Image, data: bytes, kind: str, at_most: float) -> pyvips.Image:
    """The same image up to `at_most` times smaller, where its decoder can save work that way."""
    if kind == "JPEG" and at_most >= 2:
        return _open(data, kind, shrink=next(shrink for shrink in _JPEG_SHRINKS if shrink <= at_most))
    if kind == "WebP" and not image.hasalpha():  # libwebp would blend in hidden colour.
        shrink = max(at_most, math.sqrt(image.width * image.height / _MAX_WEBP_PIXELS))
        return _open(data, kind, scale=1 / shrink) if shrink > 1 else image
    return image


def field(image: pyvips.Image, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None


def _open(data: bytes, kind: str, **options: float) -> pyvips.Image:
    fail_on = "error" if kind == "TIFF" else "truncated"
    if kind == "JPEG" and file_formats.may_lack_only_its_end(data):
        data, fail_on = data + file_formats.JPEG_END, "warning"  # Data missing before the marker are only a warning.
    return pyvips.Operation.call(_LOADERS[kind], data, access="sequential", fail_on=fail_on, **options)


def _load_heic(data: bytes, max_pixels: int) -> pyvips.Image:
    try:
        import pillow_heif
    except ImportError:
        raise file_formats.undecodable('HEIC needs the heic extra: run `pip install ".[heic]"` in your clone') from None
    file = pillow_heif.open_heif(io.BytesIO(data))  # libheif turns it upright.
    _check_size(file.size[0], file.size[1], max_pixels)
    picture = Image.frombytes(file.mode, file.size, file.data, "raw", file.mode, file.stride)
    picture.info["icc_profile"] = file.info.get("icc_profile")
    return _from_pillow(picture, max_pixels)


def _load_tiff(data: bytes, max_pixels: int) -> pyvips.Image:
    tags = tiff.COMPRESSION, tiff.PHOTOMETRIC_INTERPRETATION, tiff.BITSPERSAMPLE, tiff.EXTRASAMPLES
    compression, space, bits, extras = file_formats.tiff_tags(data, *tags)
    is_raw_ycbcr = _TIFF_YCBCR in space and _TIFF_JPEG not in compression
    if is_raw_ycbcr or (_TIFF_LAB in space and 8 in bits) or _TIFF_LZMA_AND_ZSTD.intersection(compression):
        return _from_pillow(tiff.TiffImageFile(io.BytesIO(data)), max_pixels)  # libvips misreads or lacks these.
    image = _checked(_open(data, "TIFF"), max_pixels)
    is_spare = extras and not any(extras)  # Channels of no stated meaning, such as saved selections, are not alpha.
    return image[: -len(extras)] if is_spare else image


def _from_pillow(file: Image.Image, max_pixels: int) -> pyvips.Image:
    _check_size(file.width, file.height, max_pixels)
    is_plain = file.mode in ("L", "I;16", "I;16B", "I", "F", "RGB", "RGBA", "CMYK")
    pixels = np.asarray(file if is_plain else file.convert("RGBA" if file.has_transparency_data else "RGB"))
    native = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    image = pyvips.Image.new_from_array(native, interpretation="cmyk" if file.mode == "CMYK" else "multiband").copy()
    if profile := file.info.get("icc_profile"):
        image.set_type(pyvips.GValue.blob_type, PROFILE, profile)
    return image


def _checked(image: pyvips.Image, max_pixels: int) -> pyvips.Image:
    _check_size(image.width, image.height, max_pixels)
    return image


def _check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels or max(width, height) > MAX_SIDE:
        raise InvalidArgumentError(
            f"the image has {width} × {height} pixels; the limit is {max_pixels:,}, and {MAX_SIDE:,} a side",
            "IMAGE_TOO_LARGE",
        )
