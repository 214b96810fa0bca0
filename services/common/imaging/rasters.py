"""An opened image file, as Pillow or tifffile reads it. Opening reads only the header."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ..errors import InvalidInput, MaskwrightError, TooLarge
from ..limits import MAX_PIXELS, MAX_UNPACKED_BYTES, check_shape, too_many_pixels
from ..masks.geometry import Shape

# Named, because Pillow would also hand PostScript to an outside program.
PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000")
STRIP_PIXELS = 2**20

for chatty in ("imagecodecs", "tifffile"):  # what matters among their remarks is raised here
    logging.getLogger(chatty).addHandler(logging.NullHandler())
pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Raster(NamedTuple):
    """One plane, with its values at their stored depth."""

    values: NDArray[Any]  # (rows, columns, 1 or 3)
    alpha: NDArray[Any] | None = None  # (rows, columns)
    indices: NDArray[Any] | None = None  # (rows, columns), if the colours came from a lookup table

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Raster":
        """Split grey, grey and alpha, RGB or RGBA values."""
        array = np.atleast_3d(array)
        return cls(array[..., :-1], array[..., -1]) if array.shape[2] in (2, 4) else cls(array)


class RasterFile(Protocol):
    orientation: int  # EXIF, 1 to 8
    plane_count: int
    layout: str  # what the planes are, in words

    def shape(self, plane: int) -> Shape: ...

    def read(self, plane: int) -> Raster: ...


@contextmanager
def open_raster(source: str | Path | bytes) -> Iterator[RasterFile]:
    """Open an image by its content. Whatever goes wrong inside becomes an `InvalidInput`."""
    try:
        with BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as stream:
            head = stream.read(16)
            if not head:
                raise InvalidInput("The file is empty.", code="not_an_image")
            stream.seek(0)
            # Pillow cuts deep colour to 8 bits, and knows nothing of a microscope's axes.
            yield _Tiff(stream) if imagecodecs.tiff_check(head) else _PillowFile(stream)
    except (MaskwrightError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_many_pixels("The image") from error
    except UnidentifiedImageError as error:
        raise InvalidInput(
            "The file is not an image, or its header is damaged. The formats read are "
            "JPEG, PNG, TIFF, WebP, AVIF, HEIC, BMP, GIF, PGM, PPM and JPEG 2000.",
            code="not_an_image",
        ) from error
    except Exception as error:  # decoders raise every kind of error on a damaged file
        if isinstance(error, OSError) and error.filename:
            raise InvalidInput(f"Cannot read {error.filename}: {error.strerror}.") from error
        raise InvalidInput(
            f"The image is damaged or truncated ({error}).", code="damaged_image"
        ) from error


class _PillowFile:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._image = image = Image.open(stream, formats=PILLOW_FORMATS)
        self.orientation = _orientation(image)
        # A phone's further frames are previews and gain maps of the one photo.
        is_photo = image.format in ("MPO", "HEIF")
        self.plane_count = 1 if is_photo else getattr(image, "n_frames", 1)
        self.layout = "animation frames"

    def shape(self, plane: int) -> Shape:
        return self._image.height, self._image.width

    def read(self, plane: int) -> Raster:
        image = self._image
        if self.plane_count > 1:
            image.seek(plane)
        elif image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
            self._stream.seek(0)
            return Raster.of(imagecodecs.png_decode(self._stream.read()))
        elif image.format == "PPM" and image.tile[0].codec_name == "ppm":
            # Pillow reads these depths pixel by pixel in Python, and cuts colour to 8 bits.
            self._stream.seek(0)
            data = np.frombuffer(self._stream.read(), np.uint8)
            if (values := cv2.imdecode(data, cv2.IMREAD_UNCHANGED)) is None:
                raise ValueError("its pixels stop short")
            return Raster.of(np.atleast_3d(values)[..., ::-1])
        return _from_pillow(image)


def _orientation(image: Image.Image) -> int:
    try:
        # PNG's own getexif would decode the whole image to look for a late chunk.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):
        return 1  # a viewer shows a picture with damaged EXIF as it is stored


def _from_pillow(image: Image.Image) -> Raster:
    if image.mode[0] in "IF":
        return Raster.of(_copy_out(image, image.mode))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        screen = ImageCms.createProfile("sRGB")
        image = (
            ImageCms.profileToProfile(image, BytesIO(profile), screen, outputMode="RGB") or image
        )
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    raster = Raster.of(_copy_out(image, mode + "A" * image.has_transparency_data))
    return raster._replace(indices=_copy_out(image, "P")) if image.mode == "P" else raster


def _copy_out(image: Image.Image, mode: str) -> NDArray[Any]:
    """Convert strip by strip: `np.asarray(image)` would hold two more copies at its peak."""
    width, height = image.size
    rows = max(1, STRIP_PIXELS // width)

    def strip(top: int) -> NDArray[Any]:
        part = image.crop((0, top, width, min(top + rows, height)))
        return np.asarray(part if part.mode == mode else part.convert(mode))

    first = strip(0)
    values = np.empty((height, *first.shape[1:]), first.dtype)
    values[:rows] = first
    for top in range(rows, height, rows):
        values[top : top + rows] = strip(top)
    return values


_Colour = tifffile.PHOTOMETRIC
_IMAGE_CODECS = tifffile.TIFF.IMAGE_COMPRESSIONS
_AXIS_NAMES = {"Z": "z-slices", "C": "channels", "S": "channels", "T": "time points"}


@dataclass(frozen=True)
class _Series:
    """A run of TIFF pages that share a shape. Grey samples within a page count as planes."""

    pages: Any  # tifffile.TiffPageSeries

    @property
    def header(self) -> Any:
        return self.pages.keyframe

    @property
    def has_alpha(self) -> bool:
        extras = self.header.extrasamples
        return bool(extras) and extras[0] != tifffile.EXTRASAMPLE.UNSPECIFIED

    @property
    def channels(self) -> int:
        is_grey = self.header.photometric in (_Colour.MINISBLACK, _Colour.MINISWHITE)
        is_one_plane = not is_grey or (self.has_alpha and self.header.samplesperpixel == 2)
        return 1 if is_one_plane else int(self.header.samplesperpixel)

    @property
    def plane_count(self) -> int:
        return int(self.pages.size // self.header.size * self.header.imagedepth * self.channels)

    @property
    def layout(self) -> str:
        ignored = "YX" if self.channels > 1 else "YXS"
        sizes = zip(self.pages.axes, self.pages.shape, strict=True)
        axes = [f"{n} {_AXIS_NAMES.get(axis, 'pages')}" for axis, n in sizes if axis not in ignored]
        return " x ".join(axes) or "1 page"

    def read(self, plane: int) -> Raster:
        number, within = divmod(plane, self.header.imagedepth * self.channels)
        depth, channel = divmod(within, self.channels)
        stored = self._page(number)[:, depth]
        samples = np.moveaxis(stored, 0, -1).reshape(*stored.shape[1:3], -1)
        return self._colours(samples[..., channel, None] if self.channels > 1 else samples)

    def _page(self, number: int) -> NDArray[Any]:
        """Shaped (separate samples, depth, rows, columns, interleaved samples)."""
        header, file = self.header, self.pages.parent
        if self.pages.is_truncated:  # ImageJ's large stacks: one header, then plane after plane
            offset = self.pages.dataoffset + number * header.nbytes
            values = file.filehandle.read_array(
                file.byteorder + header.dtype.char, header.size, offset
            )
            return np.reshape(values, header.shaped)
        page = self.pages[number]
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if page.compression in _IMAGE_CODECS and max(ends) > file.filehandle.size:
            raise ValueError("its pixels stop short")  # these codecs would fill in the rest
        return np.asarray(page.asarray(squeeze=False, maxworkers=1))

    def _colours(self, samples: NDArray[Any]) -> Raster:
        header = self.header
        size = header.imagewidth, header.imagelength
        match header.photometric:
            case _Colour.MINISBLACK:
                return Raster.of(samples)
            case _Colour.MINISWHITE:
                grey, alpha, _ = Raster.of(samples)
                # ImageJ and tifffile show a mask's set pixels black, and store them unchanged.
                is_as_given = self.pages.parent.is_imagej or self.pages.parent.is_shaped
                stored = grey[..., 0] if is_as_given else None
                return Raster(_negative(grey, header.bitspersample), alpha, stored)
            case _Colour.PALETTE:
                table, indices = header.colormap.T, samples[..., 0].astype(np.uint16)
                colours = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
                return Raster(colours[indices], indices=indices)
            case _Colour.YCBCR if header.compression not in _IMAGE_CODECS:
                return _from_pillow(Image.frombytes("YCbCr", size, samples[..., :3].tobytes()))
            case _Colour.CIELAB if samples.itemsize == 1:
                return _from_pillow(Image.frombytes("LAB", size, samples[..., :3].tobytes()))
            case _Colour.RGB | _Colour.YCBCR:
                return Raster.of(samples[..., : 3 + self.has_alpha])
            case _Colour.SEPARATED:
                inks = (samples[..., :4] >> (header.bitspersample - 8)).astype(np.uint8)
                image = Image.frombytes("CMYK", size, inks.tobytes())
                image.info["icc_profile"] = header.iccprofile
                return _from_pillow(image)
        name = getattr(header.photometric, "name", header.photometric)
        raise InvalidInput(f"The TIFF colour space {name} is not read. Save it as RGB or grey.")


def _negative(grey: NDArray[Any], bits: int) -> NDArray[Any]:
    if grey.dtype.kind == "u":
        return np.asarray(2**bits - 1 - grey)
    return -grey if grey.dtype.kind == "f" else ~grey


class _Tiff:
    def __init__(self, stream: IO[bytes]) -> None:
        # An OME header can name other files on this machine, which must stay unread.
        file = tifffile.TiffFile(stream, _multifile=False)
        found = file.series
        if not found or _is_cut_short(file):
            raise ValueError("it lacks pages that its header lists")
        full_size = [pages for pages in found if not pages.keyframe.is_reduced]
        self._series = [_Series(pages) for pages in full_size or found]
        self.orientation = int(self._series[0].header.tags.valueof("Orientation", 1))
        self.plane_count = sum(series.plane_count for series in self._series)
        layouts = [series.layout for series in self._series]
        self.layout = ", then ".join(layouts) if len(layouts) < 4 else f"{len(layouts)} series"

    def shape(self, plane: int) -> Shape:
        header = self._locate(plane)[0].header
        if max(header.size, prod(header.chunks)) > 4 * MAX_PIXELS:
            raise too_many_pixels("A page or tile of the TIFF")
        # A compressed strip or tile is unpacked whole before it is copied into its page.
        unpacked = header.size + (0 if header.is_contiguous else prod(header.chunks))
        if unpacked * header.dtype.itemsize > MAX_UNPACKED_BYTES:
            check_shape(header.imagelength, header.imagewidth)
            raise TooLarge(
                f"A page of the TIFF takes more than {MAX_UNPACKED_BYTES / 1e9} GB to unpack. "
                "Save it with fewer bits or channels, or cut it into tiles."
            )
        return header.imagelength, header.imagewidth

    def read(self, plane: int) -> Raster:
        series, plane = self._locate(plane)
        return series.read(plane)

    def _locate(self, plane: int) -> tuple[_Series, int]:
        for series in self._series:
            if plane < series.plane_count:
                break
            plane -= series.plane_count
        return series, plane


def _is_cut_short(file: Any) -> bool:
    """tifffile only logs this, and would pass off what is left of a stack as the whole."""
    file.filehandle.seek(file.pages.next_page_offset)
    if file.filehandle.read(file.tiff.offsetsize).strip(b"\0"):
        return True
    # ImageJ may list a stack under one header, ahead of the data. Tools that split a stack copy
    # the count into each file, but put their header after the data.
    first = file.pages.first
    is_imagej_stack = file.is_imagej and first.offset < first.dataoffsets[0]
    held = sum(series.size for series in file.series) // first.size
    return bool(
        is_imagej_stack and file.imagej_metadata.get("images", 1) > held * first.samplesperpixel
    )
