import numpy as np
import pytest
import tifffile

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.fields import FieldFile, read_raster
from invsolve.io.rasters import geotiff

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")

NORTH_FIRST = np.arange(12, dtype="f4").reshape(3, 4)
PLACED = [(33550, "d", 3, (10, 2, 0)), (33922, "d", 6, (0, 0, 0, 500000, 5400006, 0))]


@pytest.fixture
def tiff(tmp_path):
    def tiff(values=NORTH_FIRST, tags=PLACED, **options):
        tifffile.imwrite(tmp_path / "field.tif", values, extratags=tags, photometric="minisblack", **options)
        return tmp_path / "field.tif"

    return tiff


def read(path):
    return read_raster(FieldFile.named(path))


def transform(a, b, c, d, e, f):
    return [(34264, "d", 16, (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1))]


def metadata(*items):
    body = "".join(f'<Item sample="{sample}" role="{role}">{text}</Item>' for sample, role, text in items)
    return (42112, "s", 0, f"<GDALMetadata>{body}</GDALMetadata>")


@pytest.mark.parametrize(
    ("tags", "x", "y"),
    [
        (PLACED, 500005, 5400001),
        ([*PLACED, (34735, "H", 8, (1, 1, 0, 1, 1025, 0, 1, 2))], 500000, 5400002),
        (transform(10, 0, 500000, 0, -2, 5400006), 500005, 5400001),
    ],
    ids=["pixel is area", "pixel is point", "matrix"],
)
def test_the_raster_is_placed_with_south_first(tiff, tags, x, y):
    raster = read(tiff(tags=tags))
    np.testing.assert_array_equal(raster.values, NORTH_FIRST[::-1])
    assert [centres.tolist() for centres in raster.coordinates] == [[y, y + 2, y + 4], [x, x + 10, x + 20, x + 30]]


def test_a_plain_tiff_is_a_picture_unless_a_world_file_places_it(tiff):
    path = tiff(tags=[])
    with pytest.warns(InvsolveWarning, match="no georeferencing"):
        np.testing.assert_array_equal(read(path).values, NORTH_FIRST[::-1])
    path.with_suffix(".tfw").write_text("10\n0\n0\n-2\n5\n105\n")
    assert [centres.tolist() for centres in read(path).coordinates] == [[101, 103, 105], [5, 15, 25, 35]]


def test_no_data_is_found_before_scaling(tiff):
    tags = [*PLACED, (42113, "s", 0, "5"), metadata((0, "scale", 0.5), (0, "offset", 3))]
    expected = np.where(NORTH_FIRST == 5, np.nan, NORTH_FIRST / 2 + 3)[::-1]
    np.testing.assert_array_equal(read(tiff(NORTH_FIRST.astype("i2"), tags)).values, expected)


@pytest.mark.parametrize(("layout", "axis"), [("contig", 2), ("separate", 0)])
def test_a_band_is_chosen_by_number_or_description(tiff, layout, axis):
    bands = np.stack([NORTH_FIRST, 2 * NORTH_FIRST], axis)
    path = tiff(bands, [*PLACED, metadata((1, "description", "head"))], planarconfig=layout)
    for name in ("2", "head"):
        np.testing.assert_array_equal(read(f"{path}:{name}").values, 2 * NORTH_FIRST[::-1])
    for name, message in ((path, r"2 bands \('1', 'head'\)"), (f"{path}:3", "no band '3'")):
        with pytest.raises(InputError, match=message):
            read(name)


@pytest.mark.parametrize("codecs", [True, False])
@pytest.mark.parametrize(("compression", "predictor"), [("lzw", None), ("zlib", 3), ("packbits", None)])
def test_common_compressions_need_no_extra(tiff, monkeypatch, codecs, compression, predictor):
    monkeypatch.setattr(geotiff, "find_spec", lambda _: codecs)
    path = tiff(compression=compression, predictor=predictor, tile=(16, 16))
    np.testing.assert_array_equal(read(path).values, NORTH_FIRST[::-1])


def test_a_rarer_compression_names_the_extra(tiff, monkeypatch):
    path = tiff(compression="zstd")
    np.testing.assert_array_equal(read(path).values, NORTH_FIRST[::-1])
    monkeypatch.setattr(geotiff, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"ZSTD.*invsolve\[geotiff\]"):
        read(path)


@pytest.mark.parametrize(
    ("tags", "message"), [(transform(10, 1, 0, 1, -10, 0), "rotated"), (PLACED[1:], "control points")]
)
def test_a_raster_off_the_axes_is_refused(tiff, tags, message):
    with pytest.raises(InputError, match=message):
        read(tiff(tags=tags))


def test_a_small_file_cannot_declare_a_huge_image(tiff):
    path = tiff(metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["ImageWidth"].overwrite(10**9)
    with pytest.raises(InputError, match="the limit is"):
        read(path)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_damaged_files_are_read_or_refused(tiff, fuzz, compression):
    path = tiff(tags=[*PLACED, (42113, "s", 0, "5"), metadata((0, "scale", 2))], compression=compression)
    assert fuzz(path.read_bytes(), read, 150) > 0
