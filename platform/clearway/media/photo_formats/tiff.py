"""TIFF: grey and RGB at any depth through tifffile, and other colour models through Pillow."""

import io
from dataclasses import replace

import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from tifffile import EXTRASAMPLE, FILETYPE, PHOTOMETRIC, TiffPage

from clearway.media.photo_formats import pillow
from clearway.media.photo_formats.orientation import EXIF_PREFIX, turned
from clearway.media.photo_formats.photo import Photo, Unsupported, check_header, rescaled, white

# A TIFF has no EXIF block: these tags share a directory with those that lay out its pixels.
DESCRIPTIVE_TAGS = (
    *(Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime),
    *(Base.Artist, Base.Copyright, Base.XResolution, Base.YResolution, Base.ResolutionUnit),
    *(IFD.Exif, IFD.GPSInfo),
)
PREVIEW_OR_MASK = FILETYPE.REDUCEDIMAGE | FILETYPE.MASK
COLOURS = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}


def first_directory(data: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load_from_fp(io.BytesIO(data))
    return tags


def copy_descriptions(source: Image.Exif, target: Image.Exif) -> Image.Exif:
    for tag in DESCRIPTIVE_TAGS:
        if tag in source:
            target[tag] = source.get_ifd(tag) if isinstance(tag, IFD) else source[tag]
    if IFD.Exif in target:
        target[IFD.Exif].pop(IFD.Interop, None)  # An offset into the other file.
    return target


def direct_pixels(page: TiffPage) -> np.ndarray:
    if page.dtype is None or page.dtype.name not in ("uint8", "uint16", "float16", "float32"):
        raise Unsupported(f"holds {page.dtype} samples; use 8-bit, 16-bit or 32-bit float")
    if page.samplesperpixel > COLOURS[PHOTOMETRIC(page.photometric)] + 1 or page.imagedepth > 1:
        raise Unsupported("holds more bands than colour and alpha")
    pixels = page.asarray()
    pixels = np.atleast_3d(np.moveaxis(pixels, 0, 2) if page.axes == "SYX" else pixels)
    if pixels.dtype.kind == "u":
        pixels = rescaled(pixels, pixels.dtype, 2**page.bitspersample - 1)
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        opacity = np.maximum(pixels[..., -1:] / np.float32(white(pixels.dtype)), 1e-6)
        pixels[..., :-1] = np.minimum(pixels[..., :-1] / opacity, white(pixels.dtype))
    return pixels


def decode(data: bytes, max_pixels: int) -> Photo:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        pages = sum(not each.aspage().subfiletype & PREVIEW_OR_MASK for each in file.pages)
        check_header(page.imagewidth, page.imagelength, pages, max_pixels)
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ValueError("the pixels end early")
        if page.photometric in COLOURS and page.bitspersample >= 8:
            pixels = turned(direct_pixels(page), page.tags.valueof(Base.Orientation, 1))
            photo = Photo(pixels, "tiff", page.iccprofile)
        elif page.bitspersample > 8:
            raise Unsupported("holds more than 8 bits a sample, and is neither grey nor RGB")
        else:  # Pillow turns a TIFF upright by itself.
            photo = pillow.to_photo(pillow.opened(data, "tiff", max_pixels), "tiff")
    descriptions = copy_descriptions(first_directory(data), Image.Exif())
    return replace(photo, exif=descriptions.tobytes() if descriptions else None)


def encode(photo: Photo) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        photo.pixels[..., 0] if photo.pixels.shape[2] == 1 else photo.pixels,
        photometric="minisblack" if photo.is_grey else "rgb",
        planarconfig="contig" if photo.pixels.shape[2] > 1 else None,
        extrasamples=["unassalpha"] if photo.has_alpha else None,
        compression="zlib",
        predictor=photo.pixels.dtype.kind == "u",
        tile=(256, 256),  # Pillow, below, would shift the offsets of strips.
        iccprofile=photo.icc,
        metadata=None,
        software=False,
    )
    data = file.getvalue()
    if not photo.exif:
        return data
    # tifffile writes no EXIF directories, so append a fuller first directory and point to it.
    exif = Image.Exif()
    exif.load(photo.exif)
    data += b"\0" * (len(data) % 2)
    block = copy_descriptions(exif, first_directory(data)).tobytes(offset=len(data))
    directory = block.removeprefix(EXIF_PREFIX)[8:]
    start = len(data).to_bytes(4, "little" if data.startswith(b"II") else "big")
    return data[:4] + start + data[8:] + directory
