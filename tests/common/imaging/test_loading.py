import io
import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from skimage import data as bundled

from maskwright.common.errors import InvalidInput, TooLarge
from maskwright.common.imaging import contrast
from maskwright.common.imaging.loading import load_picture, parse_plane, read_shape
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.classic.candidates import classic_candidates
from tests.support.pictures import blob, colour_scene, encoded, grey_scene, ring_and_dot, tiff


def grey_of(source, plane=None):
    return load_picture(source, plane).pixels[..., 0]


def difference(source, expected):
    pixels = load_picture(source).pixels
    assert pixels.dtype == np.uint8
    assert pixels.flags.c_contiguous
    assert pixels.shape == (*expected.shape[:2], 3)
    return abs(pixels.astype(int) - np.atleast_3d(expected)).mean()


def stored_for(orientation, upright):
    """The pixels that a camera would store. Pillow's own turn is the oracle."""
    image = Image.fromarray(upright)
    image.getexif()[274] = {6: 8, 8: 6}.get(orientation, orientation)
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "WEBP", "TIFF", "HEIF", "AVIF", "PNG"])
def test_every_orientation_comes_out_upright(format, orientation):
    upright = colour_scene(ring_and_dot((64, 96)))
    exif = Image.Exif()
    exif[274] = orientation
    data = encoded(stored_for(orientation, upright), format, exif=exif.tobytes())

    assert read_shape(data) == (64, 96)
    assert jaccard(grey_of(data) > 128, ring_and_dot((64, 96))) > 0.97


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_tiffs_come_out_upright(orientation):
    stored = stored_for(orientation, grey_scene()).astype(np.uint16) * 257
    data = tiff(stored, extratags=[(274, "H", 1, orientation)])
    assert difference(data, grey_scene()) == 0


def spoilt(values, with_value):
    values = values.copy()
    values[[3, 11, 30, 31, 50, 55, 57], [5, 80, 30, 30, 7, 60, 88]] = with_value
    values[:2, :2] = with_value
    return values


WIDE = grey_scene().astype(np.uint16)
DEEP_COPIES = {
    "12-bit TIFF": tiff(WIDE * 16),
    "16-bit TIFF": tiff(WIDE * 257),
    "big-endian TIFF": tiff(WIDE * 200, byteorder=">"),
    "TIFF on a high floor": tiff(WIDE + 30_000),
    "signed TIFF": tiff(WIDE.astype(np.int16) * 9 - 1500),
    "32-bit TIFF": tiff(WIDE.astype(np.uint32) * 10**7),
    "float TIFF": tiff(WIDE / np.float32(255)),
    "half-float TIFF": tiff((WIDE / 255).astype(np.float16)),
    "tiny floats": tiff(WIDE * 1e-12 - 1e-10),
    "12-bit PNG": encoded(WIDE * 16),
    "10-bit colour PNG": imagecodecs.png_encode(np.dstack([WIDE * 3] * 3)),
    "12-bit colour TIFF": tiff(np.dstack([WIDE * 9] * 3), photometric="rgb"),
    "12-bit PGM": b"P5 90 60 4095\n" + (WIDE * 16).astype(">u2").tobytes(),
    "dim 16-bit PGM": b"P5 90 60 65535\n" + (WIDE * 3).astype(">u2").tobytes(),
    "dim 8-bit": encoded(grey_scene() // 10),
    "washed-out 8-bit": encoded(grey_scene() // 6 + 200),
    "dim with hot pixels": encoded(spoilt(grey_scene() // 10, 255)),
    "12-bit with hot pixels": tiff(spoilt(WIDE * 4, 65535)),
    "dead pixels": tiff(spoilt(WIDE + 30_000, 0)),
    "NaNs": tiff(spoilt(WIDE / np.float32(90), np.nan)),
    "infinities": tiff(spoilt(WIDE / 90, np.inf)),
    "no-data values": tiff(spoilt(WIDE / np.float32(90), -3.4e38)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", DEEP_COPIES)
def test_a_deep_or_dim_copy_gives_the_clean_picture_and_mask(kind):
    assert difference(DEEP_COPIES[kind], grey_scene()) < 16
    clean = classic_candidates(load_picture(grey_scene()).pixels)["otsu"]
    found = classic_candidates(load_picture(DEEP_COPIES[kind]).pixels)["otsu"]
    assert jaccard(found, clean) > 0.99
    assert jaccard(clean, blob()) > 0.95


@pytest.mark.parametrize("name", ["astronaut", "camera", "coffee", "chelsea"])
def test_a_well_exposed_photo_is_untouched_at_any_depth(name):
    photo = getattr(bundled, name)()
    deeper = [
        np.round(photo * float(gain)).astype(np.uint16) for gain in (16, 4095 / 255, 256, 257)
    ]
    for copy in (photo, photo / 255, photo.astype(np.int64), *deeper):
        assert difference(copy, photo) == 0


def test_a_small_object_on_a_dark_field_is_not_taken_for_hot_pixels():
    field = np.random.default_rng(0).integers(100, 110, (900, 1200)).astype(np.uint16)
    field[400:412, 500:512] = 400
    grey = grey_of(field)
    assert grey[405, 505] == 255
    assert grey[:300].max() < 12


def palette_copy():
    return Image.fromarray(colour_scene()).quantize(4)


def cmyk_copy():
    return Image.fromarray(colour_scene()).convert("CMYK")


VIEWED = {
    "palette PNG": encoded(palette_copy()),
    "palette TIFF": encoded(palette_copy(), "TIFF"),
    "GIF": encoded(palette_copy(), "GIF"),
    "opaque RGBA": encoded(Image.fromarray(colour_scene()).convert("RGBA")),
    "CMYK JPEG": encoded(cmyk_copy(), "JPEG", quality=98),
    "CMYK TIFF": encoded(cmyk_copy(), "TIFF"),
    "YCbCr TIFF": encoded(Image.fromarray(colour_scene()).convert("YCbCr"), "TIFF"),
    "Lab TIFF": encoded(Image.fromarray(colour_scene()).convert("LAB"), "TIFF"),
    "progressive JPEG": encoded(colour_scene(), "JPEG", progressive=True, subsampling=0),
    "phone JPEG with a gain map": encoded(
        colour_scene(), "MPO", save_all=True, append_images=[Image.new("RGB", (9, 6))], quality=98
    ),
    "LZW": tiff(colour_scene(), compression="lzw", predictor=True),
    "JPEG in TIFF": tiff(colour_scene(), compression="jpeg"),
    "tiled": tiff(colour_scene(), tile=(16, 32), compression="zlib"),
    "planar": tiff(np.moveaxis(colour_scene(), 2, 0), planarconfig="separate", photometric="rgb"),
    "BigTIFF": tiff(colour_scene(), bigtiff=True),
    "AVIF": encoded(colour_scene(), "AVIF", quality=95),
    "BMP": encoded(colour_scene(), "BMP"),
    "JPEG 2000": encoded(colour_scene(), "JPEG2000"),
}


@pytest.mark.parametrize("kind", VIEWED)
def test_a_colour_file_gives_what_a_viewer_shows(kind):
    assert difference(VIEWED[kind], colour_scene()) < 4


def test_one_bit_and_inverted_files_give_what_a_viewer_shows():
    for data in (
        encoded(blob()),
        encoded(blob(), "TIFF", compression="group4"),
        tiff(~blob(), photometric="miniswhite"),
    ):
        assert difference(data, blob() * 255) == 0
    assert difference(tiff(~grey_scene(), photometric="miniswhite"), grey_scene()) == 0


@pytest.mark.parametrize(("level", "backdrop"), [(30, 255), (250, 0)])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_transparency_becomes_a_backdrop_that_shows_the_object(format, channels, level, backdrop):
    layers = [np.full(blob().shape, level)] * channels + [blob() * 255]
    data = encoded(np.dstack(layers).astype(np.uint8), format)
    assert difference(data, np.where(blob(), level, backdrop)) == 0


STACK = np.stack([grey_scene(np.roll(blob(), 12 * z, axis=1), seed=z) for z in range(6)])
FRAMES = [Image.fromarray(plane) for plane in STACK]
STACKS = {
    "6 pages": encoded(FRAMES[0], "TIFF", save_all=True, append_images=FRAMES[1:]),
    "6 z-slices": tiff(STACK, imagej=True, metadata={"axes": "ZYX"}),
    "6 time points": tiff(STACK, imagej=True, truncate=True, metadata={"axes": "TYX"}),
    "3 z-slices x 2 channels": tiff(
        STACK.reshape(3, 2, 60, 90), ome=True, metadata={"axes": "ZCYX"}
    ),
    "6 channels": tiff(STACK, photometric="minisblack", planarconfig="separate", metadata=None),
    "animation frames": encoded(FRAMES[0], save_all=True, append_images=FRAMES[1:]),
}


@pytest.mark.parametrize("layout", STACKS)
def test_a_stack_is_refused_until_a_plane_or_a_projection_is_chosen(layout):
    data = STACKS[layout]
    for plane in (None, 6):
        for read in (read_shape, load_picture):
            with pytest.raises(InvalidInput, match=rf"6 planes \({layout}\).*--plane max"):
                read(data, plane)
    assert read_shape(data, "max") == read_shape(data, "3") == (60, 90)
    assert all((grey_of(data, plane) == STACK[plane]).all() for plane in range(6))
    assert (grey_of(data, "max") == STACK.max(axis=0)).all()
    assert np.corrcoef(grey_of(data, "mean").ravel(), STACK.mean(axis=0).ravel())[0, 1] > 0.999


@pytest.mark.parametrize("layout", STACKS)
@pytest.mark.parametrize("kept", [0.25, 0.6])
def test_a_truncated_stack_never_passes_for_a_shorter_one(layout, kept):
    data = STACKS[layout][: int(len(STACKS[layout]) * kept)]
    for plane in (None, "max"):
        with pytest.raises(InvalidInput):
            load_picture(data, plane)


def test_a_thumbnail_page_is_not_a_plane():
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(colour_scene()[::7, ::5], subfiletype=1, metadata=None)
        writer.write(colour_scene(), metadata=None)
    assert difference(buffer.getvalue(), colour_scene()) == 0


def test_an_ome_header_cannot_pull_in_another_file(tmp_path):
    (tmp_path / "other.tif").write_bytes(tiff(np.full((60, 90), 77, np.uint8)))
    header = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        'UUID="urn:uuid:1"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" '
        'Type="uint8" SizeX="90" SizeY="60" SizeZ="1" SizeC="1" SizeT="1">'
        '<Channel ID="Channel:0" SamplesPerPixel="1"/><TiffData IFD="0" PlaneCount="1">'
        '<UUID FileName="other.tif">urn:uuid:2</UUID></TiffData></Pixels></Image></OME>'
    )
    (tmp_path / "own.ome.tif").write_bytes(tiff(grey_scene(), description=header, metadata=None))
    assert difference(tmp_path / "own.ome.tif", grey_scene()) == 0


def test_planes_are_read_as_people_type_them():
    assert [parse_plane(text) for text in (None, "", " 2 ", "MAX")] == [None, None, 2, "max"]
    with pytest.raises(InvalidInput, match="number from 0"):
        parse_plane("-1")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (40, 30)])
def test_a_flat_image_keeps_its_colour(shape):
    colour = np.full((*shape, 3), (200, 30, 90), np.uint8)
    assert difference(encoded(colour), colour) == 0
    assert difference(np.full(shape, np.nan), np.zeros(shape)) == 0
    assert difference(np.ones(shape, bool), np.full(shape, 255)) == 0


def test_a_mislabelled_file_is_read_by_its_content(tmp_path):
    (tmp_path / "a.jpg").write_bytes(tiff(colour_scene()))
    (tmp_path / "b.tif").write_bytes(encoded(colour_scene()))
    assert difference(tmp_path / "a.jpg", colour_scene()) == 0
    assert difference(str(tmp_path / "b.tif"), colour_scene()) == 0


@pytest.mark.parametrize("kind", VIEWED)
def test_a_truncated_file_fails(kind):
    with pytest.raises(InvalidInput, match="damaged"):
        load_picture(VIEWED[kind][: len(VIEWED[kind]) * 2 // 3])


def test_bad_sources_fail_with_their_cause(tmp_path):
    for source, cause in [
        (b"", "empty"),
        (b"Shopping list", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (tmp_path / "absent.png", "No such file"),
        (np.zeros((3, 40, 50)), "Move the channels last"),
        (np.zeros((0, 5)), "empty"),
        (np.zeros((4, 4), complex), "real numbers"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            load_picture(source)


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    small = encoded(grey_scene())
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def tiff_claiming(**tags):
    buffer = io.BytesIO(tiff(grey_scene(), metadata=None, tile=(16, 16), compression="zlib"))
    with tifffile.TiffFile(buffer, mode="r+") as file:
        for name, value in tags.items():
            file.pages[0].tags[name].overwrite(value)
    return buffer.getvalue()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_image_past_the_limits_is_refused_before_any_allocation():
    assert read_shape(png_claiming(16_320, 12_240)) == (12_240, 16_320)
    oversized = [
        png_claiming(15_000, 15_000),
        png_claiming(60_000, 60_000),
        png_claiming(70_000, 1),
        tiff_claiming(ImageWidth=40_000, ImageLength=40_000),
        tiff_claiming(TileWidth=60_000, TileLength=60_000),
    ]
    tracemalloc.start()
    for data in oversized:
        for read in (read_shape, load_picture):
            with pytest.raises(TooLarge, match="200 megapixels"):
                read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


@pytest.mark.parametrize("blank", [0, 7.5, np.nan])
@pytest.mark.parametrize("speck", [None, 300, np.inf])
def test_a_float_image_takes_little_more_memory_than_its_values(blank, speck, monkeypatch):
    monkeypatch.setattr(contrast, "STRIP_VALUES", 2**14)
    monkeypatch.setattr(contrast, "SAMPLE_SIDE", 64)
    values = np.full((1000, 1000), blank, np.float32)
    values[501, 501] = speck or blank
    file = io.BytesIO()
    tifffile.imwrite(file, values, compression="zlib", rowsperstrip=16)
    tracemalloc.start()
    pixels = load_picture(file.getvalue()).pixels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * values.nbytes
    if speck == 300 and not np.isnan(blank):
        assert (pixels[0, 0, 0], pixels[501, 501, 0]) == (0, 255)


def test_a_tiff_too_deep_to_unpack_is_refused_from_its_header():
    def header(side, samples):
        file, shape = io.BytesIO(), (side, side, samples)
        tiles = (b"x" for _ in range((-(side // -1024)) ** 2))
        options = {"tile": (1024, 1024), "compression": "zlib", "photometric": "rgb"}
        tifffile.imwrite(file, tiles, shape=shape, dtype=np.float32, **options)
        return file.getvalue()

    assert read_shape(header(11_000, 3)) == (11_000, 11_000)
    with pytest.raises(TooLarge, match=r"1\.6 GB"):
        read_shape(header(14_000, 3))


def test_the_working_copy_of_a_large_photo_is_not_shifted():
    pixels = np.zeros((1501, 4099, 3), np.uint8)
    pixels[400:1000, 3000:3900] = 255
    working = Picture(pixels).working[..., 0]
    assert working.shape == (375, 1024)
    centre = [np.average(axis + 0.5, weights=working) for axis in np.indices(working.shape)]
    assert centre == pytest.approx([700 * 375 / 1501, 3450 * 1024 / 4099], abs=0.15)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_damaged_exif_does_not_fail_a_picture(format):
    data = encoded(grey_scene(), format, exif=b"Exif\0\0not a directory", dpi=(72, 72))
    assert difference(data, grey_scene()) < 6


def test_deep_ppm_keeps_its_colours_and_levels():
    scene = np.dstack([grey_scene(), grey_scene() // 2, grey_scene(seed=1) // 3])
    data = b"P6 90 60 65535\n" + (scene * np.uint16(4)).astype(">u2").tobytes()
    assert difference(data, scene) == 0
    with pytest.raises(InvalidInput, match="truncated"):
        load_picture(data[:-500])
