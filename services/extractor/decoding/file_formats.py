"""Tells from a file's bytes what format it has, and what is wrong with it.

libvips has one error buffer for all threads, so its words may be about another file. Causes are read from the file.
"""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import TiffImagePlugin as tiff

from intarsia.errors import InvalidArgumentError

JPEG_END = b"\xff\xd9"

_SIGNATURES = {
    "JPEG": re.compile(rb"\xff\xd8\xff"),
    "PNG": re.compile(rb"\x89PNG"),
    "WebP": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "AVIF": re.compile(rb"....ftyp(....){0,8}avi[fs]", re.DOTALL),
    "HEIC": re.compile(rb"....ftyp(....){0,8}he[iv][cxms]", re.DOTALL),
    "GIF": re.compile(rb"GIF8[79]a"),
    "TIFF": re.compile(rb"II[*+]\0|MM\0[*+]"),
    "BMP": re.compile(rb"BM.{13}\0\0\0", re.DOTALL),
    # Any markup in UTF-8 or UTF-16, and anything gzipped. The renderer looks closer.
    "SVG": re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*+<|\x1f\x8b"),
}
_HTML = re.compile(rb"(?is)(?:\xef\xbb\xbf|\s|<!--.*?-->|<\?.*?>)*+<(!doctype\s+html|html|head|body)")
_HTML_HEAD_BYTES = 65_536

_JPEG_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_JPEG_SCAN = 0xDA
_JPEG_HUFFMAN_FRAMES = {0xC0, 0xC1, 0xC2}


def undecodable(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"cannot decode the image: {cause}", "UNDECODABLE_IMAGE")


def identify(data: bytes) -> str:
    """The name of a file's format."""
    if not data:
        raise undecodable("the file is empty (0 bytes)")
    if _HTML.match(data, endpos=_HTML_HEAD_BYTES):
        raise undecodable("the file is an HTML page")
    for kind, signature in _SIGNATURES.items():
        if signature.match(data):
            return kind
    raise undecodable(f"the file is in none of the supported formats ({', '.join(_SIGNATURES)})")


def diagnosis(data: bytes, kind: str) -> InvalidArgumentError:
    """The refusal of a file that did not decode."""
    if is_truncated(data, kind):
        return undecodable(f"the {kind} file is truncated: it ends after {len(data):,} bytes, before the image does")
    if kind == "JPEG" and _huffman_precision(data) == 12:
        return undecodable("the JPEG file has 12 bits a sample, and only 8 are supported")
    return undecodable(f"the {kind} file is damaged, or uses a coding that is not supported")


def is_truncated(data: bytes, kind: str) -> bool:
    """Whether a file is shorter than its own structure says."""
    try:
        match kind:
            case "JPEG":
                scans = [start for marker, start in _jpeg_header(data) if marker == _JPEG_SCAN]
                return not scans or data.find(JPEG_END, scans[0]) < 0
            case "PNG":
                return b"\0\0\0\0IEND" not in data
            case "WebP":
                return 8 + int.from_bytes(data[4:8], "little") > len(data)
            case "BMP":
                return int.from_bytes(data[2:6], "little") > len(data)
            case "GIF":
                return not data.endswith(b"\0;") and _gif_length(data) > len(data)
            case "TIFF":
                return _tiff_length(data) > len(data)
            case _:
                return _heif_length(data) > len(data)
    except (IndexError, EOFError, struct.error):
        return True


def may_lack_only_its_end(jpeg: bytes) -> bool:
    """Whether a JPEG has no end marker, and a coding in which libjpeg notices if data are missing too."""
    return not jpeg.endswith(JPEG_END) and is_truncated(jpeg, "JPEG") and _huffman_precision(jpeg) is not None


def _jpeg_header(data: bytes) -> Iterator[tuple[int, int]]:
    """The marker and the content's offset of each segment, up to the first scan."""
    at, marker = 0, 0
    while marker != _JPEG_SCAN and (segment := _JPEG_SEGMENT.search(data, at)):
        marker, at = segment[1][0], segment.start(2) + int.from_bytes(segment[2])
        if at <= len(data):
            yield marker, segment.end()


def _huffman_precision(jpeg: bytes) -> int | None:
    frames = (start for marker, start in _jpeg_header(jpeg) if marker in _JPEG_HUFFMAN_FRAMES)
    return next((int.from_bytes(jpeg[start : start + 1]) for start in frames), None)


def _gif_length(data: bytes) -> int:
    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at = 13 + palette_bytes(data[10])
    while (introducer := data[at : at + 1]) in (b"!", b","):
        at += 2 if introducer == b"!" else 11 + palette_bytes(data[at + 9])
        while data[at]:
            at += data[at] + 1
        at += 1
    return at


class _WholeReads(io.BytesIO):
    """Raises at the end of the file, where Pillow would warn and go on."""

    def read(self, size: int | None = -1) -> bytes:
        chunk = super().read(size)
        if len(chunk) < (size or 0):
            raise EOFError
        return chunk


def tiff_tags(data: bytes, *wanted: int) -> list[tuple[int, ...]]:
    """The values of some tags of the first page. Empty where the directory makes no sense."""
    with suppress(TypeError, ValueError, OverflowError):
        if not data.startswith(b"MM\0+"):  # Pillow misreads big-endian BigTIFF.
            tags = tiff.ImageFileDirectory_v2(data[: 16 if data.startswith(b"II+") else 8])
            file = _WholeReads(data)
            file.seek(tags.next or 0)
            tags.load(file)
            values = [tags.get(tag, ()) for tag in wanted]
            return [tuple(map(int, value if isinstance(value, tuple) else (value,))) for value in values]
    return [() for _ in wanted]


def _tiff_length(data: bytes) -> int:
    tags = tiff.STRIPOFFSETS, tiff.TILEOFFSETS, tiff.STRIPBYTECOUNTS, tiff.TILEBYTECOUNTS
    strips, tiles, strip_bytes, tile_bytes = tiff_tags(data, *tags)
    return max(map(sum, zip(strips or tiles, strip_bytes or tile_bytes, strict=False)), default=0)


def _heif_length(data: bytes) -> int:
    at, awaited = 0, {b"meta", b"mdat"}
    while at < len(data) and (awaited or data[at + 4 : at + 8] == b"mdat"):
        size, name = struct.unpack_from(">I4s", data, at)
        if size == 0:  # The box runs to the end of the file.
            break
        awaited.discard(name)
        at += max(8, struct.unpack_from(">Q", data, at + 8)[0] if size == 1 else size)
    return at
