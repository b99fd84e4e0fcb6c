import numpy as np
import pytest

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.fields import FieldFile, read_raster

rasterio = pytest.importorskip("rasterio")
tifffile = pytest.importorskip("tifffile")

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")

NORTH_FIRST = np.arange(12, dtype="f4").reshape(3, 4)
PLACED = [(33550, "d", 3, (10, 2, 0)), (33922, "d", 6, (0, 0, 0, 500000, 5400006, 0))]


@pytest.fixture
def tiff(tmp_path):
    def tiff(values=NORTH_FIRST, tags=PLACED, **options):
        tifffile.imwrite(tmp_path / "field.tif", values, extratags=tags, photometric="minisblack", **options)
        return tmp_path / "field.tif"

    return tiff


@pytest.fixture
def gdal(tmp_path):
    """Writes through GDAL. `finish` is given the open file."""

    def gdal(values=NORTH_FIRST, finish=lambda file: None, **options):
        bands, place = values.reshape(-1, 3, 4), rasterio.Affine(10, 0, 500000, 0, -2, 5400006)
        options |= {"width": 4, "height": 3, "count": len(bands), "dtype": values.dtype, "transform": place}
        with rasterio.open(tmp_path / "field.tif", "w", driver="GTiff", **options) as file:
            file.write(bands)
            finish(file)
        return tmp_path / "field.tif"

    return gdal


def without(*codes):
    return np.where(np.isin(NORTH_FIRST, codes), np.nan, NORTH_FIRST)[::-1]


def read(path):
    return read_raster(FieldFile.named(path))


def transform(a, b, c, d, e, f):
    return [(34264, "d", 16, (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1))]


def metadata(*items):
    body = "".join(f'<Item name="{role}" sample="{sample}" role="{role}">{text}</Item>' for sample, role, text in items)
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


def test_further_pages_are_further_bands(tiff):
    path = tiff(np.stack([NORTH_FIRST, 2 * NORTH_FIRST]))
    np.testing.assert_array_equal(read(f"{path}:2").values, 2 * NORTH_FIRST[::-1])
    with pytest.raises(InputError, match="2 bands"):
        read(path)


@pytest.mark.parametrize(
    "options",
    [
        *({"compress": name} for name in ("lzw", "packbits", "zstd", "lzma", "lerc", "lerc_deflate")),
        {"compress": "deflate", "predictor": 3, "tiled": True},
        {"bigtiff": "yes"},
        {"bigtiff": "yes", "endianness": "big"},
        {"nbits": 16},
    ],
    ids=str,
)
def test_every_layout_keeps_values_and_gaps(gdal, options):
    np.testing.assert_array_equal(read(gdal(without(0, 5)[::-1], **options)).values, without(0, 5))


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 1), ("u1", 2), ("u1", 4), ("u2", 12), ("u4", 24)])
def test_packed_integers_are_read(gdal, dtype, bits):
    values = (NORTH_FIRST % 2**bits).astype(dtype)
    np.testing.assert_array_equal(read(gdal(values, nbits=bits)).values, values[::-1])


@pytest.mark.parametrize("inside", [True, False])
def test_a_mask_and_a_no_data_value_both_count(gdal, inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside):
        path = gdal(finish=lambda file: file.write_mask(NORTH_FIRST != 2), nodata=5)
    assert path.with_suffix(".tif.msk").exists() != inside
    np.testing.assert_array_equal(read(path).values, without(2, 5))


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_an_alpha_band_is_a_mask(gdal, dtype):
    path = gdal(np.stack([NORTH_FIRST, 255 * (NORTH_FIRST != 7)]).astype(dtype), alpha="yes", nodata=5)
    np.testing.assert_array_equal(read(path).values, without(5, 7))


def test_the_aux_file_gives_scale_no_data_and_place(tiff, write):
    band = "<NoDataValue>5</NoDataValue><Offset>3</Offset><Scale>0.5</Scale>"
    notes = f'<GeoTransform>0,10,0,6,0,-2</GeoTransform><PAMRasterBand band="1">{band}</PAMRasterBand>'
    write(f"<PAMDataset>{notes}</PAMDataset>", "field.tif.aux.xml")
    raster = read(tiff(tags=[]))
    np.testing.assert_array_equal(raster.values, without(5) / 2 + 3)
    assert raster.coordinates[0].tolist() == [1, 3, 5]


@pytest.mark.parametrize("ending", [".aux.xml", ".AUX.XML"])
def test_an_aux_file_counts_in_any_letter_case_unless_it_is_damaged(tiff, write, ending):
    band = '<PAMRasterBand band="1"><NoDataValue>5</NoDataValue><Offset>3</Offset><Scale>2</Scale></PAMRasterBand>'
    notes, rows = f"<PAMDataset>{band}</PAMDataset>", "\n".join(" ".join(map(str, row)) for row in NORTH_FIRST)
    for path in (tiff(), write(f"ncols 4\nnrows 3\nxllcorner 0\nyllcorner 0\ncellsize 1\n{rows}", "field.asc")):
        write(notes, path.name + ending)
        np.testing.assert_array_equal(read(path).values, 2 * without(5) + 3)
        for damaged in (notes[:-20], notes.replace(">2<", ">two<")):
            write(damaged, path.name + ending)
            with pytest.raises(InputError, match=f"{ending} is a damaged"):
                read(path)


def test_a_mask_file_counts_in_any_letter_case(gdal):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = gdal(finish=lambda file: file.write_mask(NORTH_FIRST != 2))
    path.with_suffix(".tif.msk").rename(path.with_name(f"{path.name.upper()}.Msk"))
    np.testing.assert_array_equal(read(path).values, without(2))


def test_only_a_geographic_system_gets_a_warning(gdal):
    read(gdal(crs="EPSG:32632"))
    with pytest.warns(InvsolveWarning, match="degrees.*projected"):
        read(gdal(crs="EPSG:4326"))


def test_names_in_latin_1_do_not_matter(tiff):
    name, keys = b"Gau\xdf-Kr\xfcger|", (1, 1, 0, 3, 1024, 0, 1, 1, 1026, 34737, 12, 0, 3072, 0, 1, 32767)
    *tag, notes = metadata((0, "description", "Höhe"))
    path = tiff(tags=[*PLACED, (34735, "H", 16, keys), (34737, "s", 0, name), (*tag, notes.encode("latin-1"))])
    np.testing.assert_array_equal(read(path).values, NORTH_FIRST[::-1])


def test_an_unknown_compression_is_named_as_the_cause(tiff):
    with tifffile.TiffFile(path := tiff(), mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(34933)
    with pytest.raises(InputError, match="a compression that GDAL does not read"):
        read(path)


def test_no_other_file_is_opened_through_a_tiff_or_its_side_cars(tiff, write, tmp_path):
    other = tiff(np.zeros((3, 4), "u1")).rename(tmp_path / "other.tif")
    source = f"<SimpleSource><SourceFilename>{other}</SourceFilename></SimpleSource>"
    flags = '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
    virtual = f'<VRTDataset rasterXSize="4" rasterYSize="3">{flags}<VRTRasterBand>{source}</VRTRasterBand></VRTDataset>'
    with pytest.raises(InputError):
        read(write(virtual, "virtual.tif"))
    mask = write(virtual, "field.tif.msk")
    with pytest.raises(InputError, match=r"field\.tif\.msk is a damaged"):
        read(tiff())
    mask.unlink()
    overviews = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{other}</MDI></Metadata>'
    write(f"<PAMDataset>{overviews}</PAMDataset>", "field.tif.aux.xml")
    with pytest.raises(InputError, match="names another file"):
        read(tiff())


def test_a_file_cut_short_in_its_tags_is_refused(gdal):
    path = gdal()
    with rasterio.open(path, "r+") as file:
        file.scales = [2]  # which moves the tags to the end
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged or incomplete"):
        read(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tags": transform(10, 1, 0, 1, -10, 0)}, "rotated"),
        ({"tags": PLACED[1:]}, "control points"),
        ({"tags": [*PLACED, (274, "H", 1, 4)]}, "mirrored"),
        ({"values": np.ones((2, 3, 4)), "volumetric": True}, "volume"),
        ({"values": NORTH_FIRST * 1j}, "complex"),
        ({"tags": [*PLACED, (42113, "s", 0, "None")]}, "damaged"),
    ],
)
def test_what_is_no_plain_raster_is_refused(tiff, options, message):
    with pytest.raises(InputError, match=message):
        read(tiff(**options))


def test_a_small_file_cannot_declare_a_huge_image(tiff):
    path = tiff(metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["ImageWidth"].overwrite(10**9)
    with pytest.raises(InputError, match="the limit is"):
        read(path)


@pytest.mark.filterwarnings("ignore:.*rasterio._env.log_error")  # it cannot decode a message that quotes the damage
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_damaged_files_are_read_or_refused(tiff, fuzz, compression):
    path = tiff(tags=[*PLACED, (42113, "s", 0, "5"), metadata((0, "scale", 2))], compression=compression)
    assert fuzz(path.read_bytes(), read, 150) > 0
