import base64
import gzip
import io
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
import pyvips
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from intarsia.common.boxes import WHOLE
from intarsia.errors import InvalidArgumentError
from intarsia.extractor.decoding import svg as renderer
from intarsia.extractor.decoding.decode import decode

pillow_heif.register_heif_opener()

COLOURS = np.array([[(200, 60, 50), (70, 160, 80)], [(60, 90, 170), (230, 210, 90)]], np.uint8)
RASTER_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "HEIF"]
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8))


def quarters(width=96, height=64):
    return Image.fromarray(COLOURS).resize((width, height), Image.Resampling.NEAREST)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **({"quality": 95} if kind in ("JPEG", "WEBP", "AVIF", "HEIF") else {}) | options)
    return file.getvalue()


def in_vips(image):
    return pyvips.Image.new_from_array(np.asarray(image), interpretation="srgb")


def assert_quarters(data, tolerance=3, expected=COLOURS):
    picture = decode(data).picture
    height, width = picture.shape[:2]
    centres = picture[height // 4 :: height // 2, width // 4 :: width // 2]
    np.testing.assert_allclose(centres[..., :3].astype(int), np.broadcast_to(expected, (2, 2, 3)), atol=tolerance)
    assert (picture[..., 3] == 255).all()


def refusal(data, *arguments, **options):
    with pytest.raises(InvalidArgumentError) as caught:
        decode(data, *arguments, **options)
    return str(caught.value)


def png_chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def blank_png(side, rows):
    packer = zlib.compressobj(1)
    pixels = b"".join(packer.compress(bytes(1 + (side + 7) // 8)) for _ in range(rows)) + packer.flush()
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", pixels) + png_chunk(b"IEND", b"")


def run_script(folder, text):
    (folder / "script.py").write_text(text)
    return subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("kind", RASTER_FORMATS)
@pytest.mark.parametrize(("size", "shape"), [((96, 64), (64, 96, 4)), ((900, 600), (171, 256, 4))])
def test_every_format_gives_the_same_picture(kind, size, shape):
    data = saved(quarters(*size), kind)
    picture, *reported = decode(data)
    assert (picture.shape, tuple(reported)) == (shape, size)
    assert_quarters(data)
    assert_quarters(data + b"trailing bytes")


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("CMYK", "JPEG", {}),
        ("CMYK", "TIFF", {}),
        ("LAB", "TIFF", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "TIFF", {"big_tiff": True}),
        *(("RGB", "TIFF", {"compression": name}) for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")),
        *(
            (mode, "TIFF", {"compression": name})
            for mode, name in [("RGB", "lzma"), ("CMYK", "zstd"), ("YCbCr", "packbits")]
        ),
        *(("P", kind, {}) for kind in ("PNG", "TIFF", "BMP")),
    ],
)
def test_other_codings_keep_their_colours(mode, kind, options):
    assert_quarters(saved(quarters().convert(mode, palette=Image.Palette.ADAPTIVE), kind, **options))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_are_scaled_not_clipped(suffix):
    deep = (in_vips(quarters()) * 257).cast("ushort")
    assert_quarters(deep.copy(interpretation="rgb16").write_to_buffer(suffix), 0)
    assert_quarters(deep[0].copy(interpretation="grey16").write_to_buffer(suffix), 0, COLOURS[..., :1])


def test_floating_point_and_sixteen_bit_lab_tiffs():
    assert_quarters(
        saved(Image.fromarray(np.asarray(quarters(), np.float32)[..., 0] / 255), "TIFF"), 0, COLOURS[..., :1]
    )
    lab = np.dstack(quarters().convert("LAB").split()) - [0, 128, 128]
    deep = pyvips.Image.new_from_array((lab * [32767 / 255, 256, 256]).astype(np.int16), interpretation="labs")
    assert_quarters(deep.tiffsave_buffer())
    assert_quarters(deep.colourspace("lab").tiffsave_buffer())


@pytest.mark.parametrize(
    ("profile", "suffix"), [("p3", ".jpg[Q=95]"), ("p3", ".png"), ("p3", ".webp[lossless]"), ("p3", ".tif")]
)
def test_a_wide_gamut_profile_is_applied(profile, suffix):
    wide = in_vips(quarters()).icc_transform(profile, input_profile="srgb")
    assert np.abs(wide.numpy().astype(int) - quarters()).max() > 10
    assert_quarters(wide.write_to_buffer(suffix))


@pytest.mark.parametrize("suffix", [".jpg[Q=95]", ".tif"])
def test_a_press_profile_is_applied(suffix):
    inks = in_vips(quarters()).icc_transform("cmyk", input_profile="srgb", black_point_compensation=True)
    assert_quarters(inks.write_to_buffer(suffix), 12)


def test_a_grey_profile_is_applied():
    white, linear = b"XYZ \0\0\0\0" + struct.pack(">3i", 63190, 65536, 54061), b"curv" + bytes(8)
    header = struct.pack(">I4xI12s12x4s28x", 188, 0x02100000, b"mntrGRAYXYZ ", b"acsp") + white[8:] + bytes(48)
    profile = header + struct.pack(">I4sII4sII", 2, b"wtpt", 156, 20, b"kTRC", 176, 12) + white + linear
    grey = Image.fromarray(np.array([[0, 10], [55, 255]], np.uint8))
    assert_quarters(saved(grey, "PNG", icc_profile=profile), 1, [[[0], [56]], [[128], [255]]])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_broken_or_unsuitable_profile_is_ignored(kind):
    lab = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    for profile in b"not a profile" * 20, lab[:200], lab:
        assert_quarters(saved(quarters(), kind, icc_profile=profile))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_boxes_and_sizes_are_upright(kind, orientation):
    stored = quarters()
    stored.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)  # The turn that undoes this one.
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(Image.fromarray(np.asarray(ImageOps.exif_transpose(stored))), kind, exif=exif.tobytes())
    assert_quarters(data)
    corner, width, height = decode(data, (0.625, 0.125, 1.0, 0.375))
    assert (corner.shape, width, height) == ((16, 36, 4), 96, 64)
    np.testing.assert_allclose(corner.mean((0, 1)), [*COLOURS[0, 1], 255], atol=3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("block", [b"garbage" * 9, b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff\x01\x12"])
def test_a_damaged_exif_block_is_ignored(kind, block):
    assert_quarters(saved(quarters(), kind, exif=b"Exif\0\0" + block))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF", "TIFF"])
def test_an_animation_is_its_first_frame(kind):
    assert_quarters(saved(quarters(), kind, save_all=True, append_images=[quarters().rotate(180)]))


def test_premultiplied_alpha_is_undone():
    image = in_vips(quarters()).bandjoin(128)
    picture = decode(image.tiffsave_buffer(premultiply=True)).picture
    np.testing.assert_allclose(picture.astype(int), image.numpy(), atol=3)


def test_a_spare_tiff_channel_is_not_transparency():
    assert_quarters(saved(Image.merge("RGBX", [*quarters().split(), Image.new("L", (96, 64))]), "TIFF"), 0)


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "WEBP"), ("RGBA", "TIFF")])
@pytest.mark.parametrize("side", [100, 300, 1000])
def test_hidden_colour_has_no_effect(mode, kind, side):
    inside = (np.hypot(*np.mgrid[:side, :side]) < 0.7 * side)[..., None]
    files = [
        saved(Image.fromarray(pixels).convert(mode), kind, lossless=True, exact=True)
        for pixels in (
            np.where(inside, (90, 90, 90, 255), (hidden,) * 3 + (0,)).astype(np.uint8) for hidden in (0, 255)
        )
    ]
    on_black, on_white = (decode(data).picture for data in files)
    assert np.array_equal(on_black, on_white)
    visible = on_white[..., 3] > 0
    assert (on_white[visible][:, :3] == 90).all() and not on_white[~visible].any()
    assert on_white[..., 3].mean() / 255 == pytest.approx(inside.mean(), abs=0.003)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP"])
@pytest.mark.parametrize(("size", "shape"), [((2000, 3), (1, 256)), ((3, 2000), (256, 1)), ((1, 1), (1, 1))])
def test_thin_and_tiny_images(kind, size, shape):
    picture, *reported = decode(saved(Image.new("RGB", size, (200, 60, 50)), kind))
    assert tuple(reported) == size
    np.testing.assert_allclose(picture.astype(int), np.full((*shape, 4), (200, 60, 50, 255)), atol=3)


@pytest.mark.parametrize("box", [(0.9, 0.9, 0.9001, 0.9001), (1.0, 1.0, 1.0, 1.0)])
def test_a_box_smaller_than_a_pixel_is_that_pixel(box):
    assert decode(saved(quarters(), "PNG"), box).picture.tolist() == [[[230, 210, 90, 255]]]


def test_a_box_keeps_the_detail_that_shrinking_the_whole_would_lose():
    large = Image.new("RGB", (1280, 960))
    large.paste(NOISE, (640, 480))
    assert np.array_equal(decode(saved(large, "PNG"), (0.5, 0.5, 0.6, 0.6)).picture[..., :3], NOISE)


TRUNCATED = {
    **{kind: saved(NOISE, kind) for kind in RASTER_FORMATS},
    "progressive JPEG": saved(NOISE, "JPEG", progressive=True),
    "JPEG with a thumbnail": saved(NOISE, "JPEG", exif=b"Exif\0\0" + saved(quarters(), "JPEG")),
    "animated GIF": saved(quarters(128, 96), "GIF", save_all=True, append_images=[NOISE]),
    "animated PNG": saved(quarters(128, 96), "PNG", save_all=True, append_images=[NOISE]),
    "compressed TIFF": saved(NOISE, "TIFF", compression="tiff_lzw"),
}


@pytest.mark.parametrize("name", TRUNCATED)
def test_part_of_a_file_is_refused_as_truncated(name):
    data = TRUNCATED[name]
    for length in 40, len(data) // 2, len(data) * 9 // 10:
        for box in WHOLE, (0, 0, 0.1, 0.1):
            assert f"truncated: it ends after {length:,} bytes" in refusal(data[:length], box)


@pytest.mark.parametrize(("name", "marker_bytes"), [("JPEG", 2), ("progressive JPEG", 2), ("PNG", 12), ("GIF", 1)])
def test_a_missing_end_marker_is_harmless(name, marker_bytes):
    assert np.array_equal(decode(TRUNCATED[name][:-marker_bytes]).picture, decode(TRUNCATED[name]).picture)


def test_faults_beside_the_pixels_are_harmless():
    png, jpeg = saved(quarters(), "PNG"), saved(quarters(), "JPEG")
    assert_quarters(png[:33] + png_chunk(b"tEXt", b"a\0b")[:-4] + b"oops" + png_chunk(b"gAMA", b"") + png[33:])
    assert_quarters(jpeg.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1))


def holed(data):
    return data[:2000] + b"\xff" * 500 + data[2500:]


INLINE = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="9" height="9"/></svg>'
BAD_FILES = [
    (b"", "is empty"),
    (b"<!doctype html><title>404</title>" + INLINE, "HTML"),
    (b"<!-- saved -->\n<html lang=en><body>" + INLINE, "HTML"),
    (b"<div>" + INLINE + b"</div>", "HTML"),
    (f"<html>{INLINE.decode()}</html>".encode("utf-16"), "HTML"),
    (b"%PDF-1.7", "none of the supported formats"),
    (b"2 2\n1 2\n3 4\n", "none of the supported formats"),  # libvips has a loader for this.
    (TRUNCATED["JPEG"][:5000], "JPEG file is truncated"),
    (TRUNCATED["JPEG"].replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"), "12 bits"),
    (holed(TRUNCATED["PNG"]), "PNG file is damaged"),
    (holed(saved(NOISE, "TIFF", compression="tiff_adobe_deflate")), "TIFF file is damaged"),
    (saved(Image.new("I", (9, 9)), "TIFF"), "32-bit integers"),
    (INLINE[:70], "SVG file is truncated"),
    (gzip.compress(INLINE)[:50], "SVG file is truncated"),
    (b"<svg><g></svg>", "mismatched tag"),
]


def test_each_refusal_names_its_own_cause_while_threads_decode():
    with ThreadPoolExecutor(4) as pool:
        messages = list(pool.map(refusal, [data for data, _ in BAD_FILES] * 10))
    for message, (_, cause) in zip(messages, BAD_FILES * 10, strict=True):
        assert cause in message


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(list(TRUNCATED)), st.dictionaries(st.integers(0, 300), st.integers(0, 255), max_size=4))
def test_a_corrupted_file_gives_a_picture_or_a_refusal(name, changes):
    data = bytearray(TRUNCATED[name])
    for at, value in changes.items():
        data[at] = value
    try:
        picture = decode(bytes(data), max_pixels=1_000_000).picture
    except InvalidArgumentError:
        return
    assert picture.dtype == np.uint8 and picture.shape[2] == 4 and 0 < picture.size <= 256 * 256 * 4


def test_heic_without_its_extra_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert 'pip install ".[heic]"' in refusal(TRUNCATED["HEIF"])


@pytest.mark.parametrize("kind", RASTER_FORMATS)
def test_the_pixel_limit_is_exact(kind):
    assert decode(TRUNCATED[kind], max_pixels=128 * 96).width == 128
    assert "128 × 96 pixels; the limit is 12,287" in refusal(TRUNCATED[kind], max_pixels=128 * 96 - 1)


def test_a_huge_image_is_refused_from_its_header_alone():
    assert "25000 × 25000 pixels" in refusal(blank_png(25_000, rows=1))
    assert "100,000 a side" in refusal(saved(Image.new("L", (100_001, 1)), "PNG"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_hundred_megapixels_take_little_memory(tmp_path):
    (pyvips.Image.black(10_000, 10_000, bands=3)).jpegsave(tmp_path / "large.jpg")
    (tmp_path / "large.png").write_bytes(blank_png(10_000, rows=10_000))
    script = """
import pathlib, re
from intarsia.common.boxes import WHOLE
from intarsia.extractor.decoding.decode import decode
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) // 1024
before = peak()
for name in "large.jpg", "large.png":
    for box in WHOLE, (0.5, 0.9, 0.501, 0.901):
        print(len(decode(pathlib.Path(name).read_bytes(), box).picture))
print(peak() - before)
"""
    *sides, mebibytes = map(int, run_script(tmp_path, script).split())
    assert sides == [256, 10, 256, 10] and mebibytes < 60


LEFT_HALF = '<rect width="50%" height="100%" fill="#c83c32"/>'


def svg(content=LEFT_HALF, size='width="40" height="20"'):
    return f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" {size}>{content}</svg>'


def assert_left_half(picture):
    assert picture.shape == (128, 256, 4)
    assert (picture[:, :127] == (200, 60, 50, 255)).all() and not picture[:, 129:].any()


@pytest.mark.parametrize(
    "data",
    [
        svg().encode(),
        f"<!-- {'Licensed as <html> is. ' * 2000} -->{svg()}".encode(),
        svg().encode("utf-8-sig"),
        f'<?xml version="1.0" encoding="UTF-16"?>{svg()}'.encode("utf-16"),
        f"\ufeff{svg()}".encode("utf-16-be"),
        f'\n<?xml version="1.0" encoding="ISO-8859-1"?><!-- é -->{svg()}\0'.encode("latin-1"),
        f"<!DOCTYPE svg [<!ENTITY red '#c83c32'>]>{svg().replace('#c83c32', '&red;')}".encode(),
        gzip.compress(svg().encode()),
        f'<svg width="40" height="20">{LEFT_HALF}</svg>'.encode(),
        svg('<style>svg > rect {fill: #c83c32}</style><rect width="20" height="20"/>').encode(),
        svg('<defs><rect id="a" width="20" height="20"/></defs><use xlink:href="#a" fill="#c83c32"/>').encode(),
    ],
    ids=range(11),
)
def test_svg_as_users_save_it(data):
    assert_left_half(decode(data).picture)


@pytest.mark.parametrize(
    ("size", "reported"),
    [
        ('viewBox="0,0,40,20"', (40, 20)),
        ('width="100%" height="100%" viewBox="0 0 40 20"', (40, 20)),
        ('width="80" viewBox="0 0 40 20"', (80, 40)),
        ('viewBox="0 0 40 20" style="width:1em;height:1em;"', (40, 20)),
        ('width="2in" height="25.4mm"', (192, 96)),
        ('width="2e9" height="1e9" viewBox="0 0 40 20"', (2_000_000_000, 1_000_000_000)),
        ('width="2000000" height="1000000"', (2_000_000, 1_000_000)),
        ('width="0.2" height="0.1"', (1, 1)),
    ],
)
def test_svg_is_drawn_at_one_size_whatever_it_states(size, reported):
    picture, *stated = decode(svg(size=size).encode())
    assert_left_half(picture)
    assert tuple(stated) == reported


def test_svg_in_inches_thin_or_with_no_size():
    inches = '<rect width="1in" height="96" fill="#c83c32"/>'
    assert_left_half(decode(svg(inches, 'width="192" height="1in"').encode()).picture)
    assert decode(svg(size='width="2000" height="3"').encode()).picture[:, 0].tolist() == [[200, 60, 50, 255]]
    assert (decode(svg(inches, "").encode()).picture == np.full((256, 256, 4), (200, 60, 50, 255))).all()


def test_a_box_of_an_svg_is_drawn_at_full_size():
    assert_left_half(decode(svg().encode(), (0.45, 0.4, 0.55, 0.5)).picture)
    assert (decode(svg().encode(), (0.2, 0.2, 0.2 + 1e-9, 0.2 + 1e-9)).picture == (200, 60, 50, 255)).all()


def test_an_svg_reads_no_other_file(tmp_path, monkeypatch):
    files = {
        "other.png": saved(quarters(), "PNG"),
        "other.svg": svg('<rect id="a" width="9" height="9"/>').encode(),
        "other.css": b"rect {fill: red !important}",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    renderer._stop_idle()  # The next worker starts in this folder.
    image = '<image width="40" height="20" xlink:href="{}"/>'
    inline = f"data:image/png;base64,{base64.b64encode(files['other.png']).decode()}"
    assert decode(svg(image.format(inline)).encode()).picture.any()
    for folder in "", f"{tmp_path}/", f"{tmp_path.as_uri()}/":
        for content in (
            image.format(f"{folder}other.png"),
            f'<use xlink:href="{folder}other.svg#a"/>',
            f'<style>@import url("{folder}other.css");</style><rect width="9" height="9" fill="none"/>',
            f'<include xmlns="http://www.w3.org/2001/XInclude" href="{folder}other.svg"><fallback/></include>',
        ):
            assert not decode(svg(content).encode()).picture.any()
        assert "entity" in refusal(f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{folder}other.svg">]>{svg("&e;")}'.encode())


def test_a_slow_svg_is_stopped_and_the_next_is_drawn():
    noise = '<filter id="f"><feTurbulence baseFrequency="0.1" numOctaves="9"/></filter>'
    slow = svg(noise + '<rect width="40" height="20" filter="url(#f)"/>' * 20_000).encode()
    assert "more than 0.2 seconds" in refusal(slow, svg_seconds=0.2)
    assert_left_half(decode(svg().encode()).picture)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_greedy_svg_is_stopped():
    steps = "".join(f'<feFlood result="r{step}"/>' for step in range(20_000))
    greedy = svg(f'<filter id="f">{steps}</filter><rect width="40" height="20" filter="url(#f)"/>').encode()
    assert "too much memory" in refusal(greedy, svg_seconds=60)


def test_a_worker_that_died_while_idle_is_replaced():
    decode(svg().encode())
    renderer._idle[-1].kill()
    renderer._idle[-1].wait()
    assert_left_half(decode(svg().encode()).picture)


def test_svg_works_in_a_script_with_no_main_guard(tmp_path):
    script = f"from intarsia.extractor.decoding.decode import decode\nprint(decode({svg().encode()!r}).picture.shape)"
    assert run_script(tmp_path, script) == "(128, 256, 4)\n"
