"""Files as people save them."""

import gzip
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from builders import cameras, grid
from hypothesis import given
from hypothesis import strategies as st

from geobn import InputError
from geobn.io.reader import read_table
from geobn.io.table import Column, rejected_rows

COLUMNS = [
    Column("id", "camera_id id", "id_column", required=True),
    Column("x", "lon"),
    Column("name", "name"),
]
CLEAN = "camera_id,lon,name\n007,-8.5,São João\n008,41.157,Straße\n"


def contents(source, **options):
    table = read_table(source, "cameras", COLUMNS, **options)
    return list(
        zip(table.text("id"), table.numbers("x", decimal=True), table.text("name"), strict=True)
    )


EXPECTED = [("007", -8.5, "São João"), ("008", 41.157, "Straße")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Cameras of the city, May\nBy the traffic office\n\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("camera_id,lon", '"Camera ID",LON (deg)'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.rstrip(),
    ],
)
def test_text_files_read_like_the_clean_one(text, encoding, tmp_path):
    (path := tmp_path / "my cameras.CSV").write_bytes(text.encode(encoding))
    assert contents(path) == EXPECTED


def test_chinese_text_and_a_named_encoding(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("id,name\n1,太湖中路\n2,常州市新北区\n".encode("gbk"))
    assert [row[2] for row in contents(path)] == ["太湖中路", "常州市新北区"]
    path.write_bytes("id,name\n1,Łódź\n".encode("cp1250"))
    assert contents(path, encoding="cp1250")[0][2] == "Łódź"
    with pytest.raises(InputError, match="--encoding"):
        contents(path, encoding="utf-8")


def test_archives_workbooks_and_parquet(tmp_path):
    frame = pd.DataFrame(EXPECTED, columns=["camera_id", "lon", "name"])
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    frame.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["made in May"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="List", startrow=3, startcol=1, index=False)
    for path in tmp_path.iterdir():
        assert contents(path) == EXPECTED, path.name


def test_a_layer_is_picked_by_its_shape_or_else_asked_for(tmp_path):
    path = tmp_path / "all.gpkg"
    cameras(A=(0, 0, 90)).to_file(path, layer="old")
    grid(2, 2).assign(camera_id="none").to_file(path, layer="streets")
    assert contents(path, shape="Point")[0][0] == "A"
    cameras(B=(0, 0, 90)).to_file(path, layer="new")
    with pytest.raises(InputError, match=r"several.*layername="):
        contents(path, shape="Point")
    assert contents(f"{path}|layername=new")[0][0] == "B"


def test_a_total_under_the_table_is_not_a_record(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,lon\n1,2\n2,3\nTotal,5\n")
    assert rejected_rows([read_table(path, "cameras", COLUMNS)]).row.tolist() == [4]


def test_a_shifted_row_is_counted_by_its_spreadsheet_number(tmp_path):
    (path := tmp_path / "a.csv").write_text("Title\n\nid,name\n1,Main\n\n2,High St, north\n3,Low\n")
    table = read_table(path, "cameras", COLUMNS)
    assert rejected_rows([table]).row.tolist() == [6]
    assert table.rows[table.kept].tolist() == [4, 7]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"\n \n", "empty"),
        ("a.csv", b"id,name\n", "no rows"),
        ("a.csv", b"place,name\nx,y\n", "no column for id.*place.*--id-column"),
        ("a.csv", b'id,name\n1,"Main\n2,High\n', "unclosed quote"),
        ("a.csv", b"id,name\n1,Main Street\n2,High\0 Street\n", "text"),
        ("a.csv", b"id,id\n1,2\n", "two columns"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut off"),
        ("a.xlsx", b"PK\x03\x04 and no more", "workbook"),
        ("a.parquet", b"PAR1", "cut off"),
        ("a.gpkg", b"SQLite format 3\0", "cut off"),
    ],
)
def test_bad_files_are_named_with_their_fault(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        contents(tmp_path / name)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
)
def test_numbers_survive_any_separators(cents, marks):
    values = np.array(cents) / 100
    spelled = [f"{value:,.2f}".translate({44: marks[0], 46: marks[1]}) for value in values]
    table = read_table(pd.DataFrame({"id": "a", "lon": spelled}), "cameras", COLUMNS)
    assert table.numbers("x") == pytest.approx(values)


def test_a_comma_that_could_mean_either_is_not_guessed():
    table = read_table(pd.DataFrame({"id": "a", "lon": ["1,234"]}), "cameras", COLUMNS)
    with pytest.raises(InputError, match=r"row 1.*fraction or thousands"):
        table.numbers("x")


def test_full_width_digits_and_dotted_thousands(tmp_path):
    wide = "8.5".translate({code: code + 0xFEE0 for code in range(33, 127)})
    (path := tmp_path / "a.csv").write_text(
        f"id;lon;name\n1;\u2212{wide};1.200\n2;3;950\n", "utf-8"
    )
    table = read_table(path, "cameras", COLUMNS)
    assert (table.numbers("x").tolist(), table.numbers("name").tolist()) == ([-8.5, 3], [1200, 950])


@pytest.mark.parametrize("inner", ["", "my maps/2024/"])
def test_a_zipped_shapefile_or_a_zipped_folder_with_one_reads_the_same(tmp_path, inner):
    layer = gpd.GeoDataFrame(
        {"name": ["Sé", "北门"]}, geometry=gpd.points_from_xy([1, 2], [3, 4]), crs=4326
    )
    layer.to_file(tmp_path / "café.shp")
    parts = list(tmp_path.iterdir())
    with zipfile.ZipFile(path := tmp_path / "from a colleague.zip", "w") as archive:
        for part in parts:
            archive.write(part, inner + part.name)
            archive.writestr(f"__MACOSX/{inner}._{part.name}", "Finder")
    table = read_table(path, "sites", [])
    assert table.text("name").tolist() == ["Sé", "北门"]
    assert table.geometry.x.tolist() == [1, 2]


def test_a_table_zipped_on_a_mac_inside_its_folder_is_read(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.mkdir("export")
        archive.writestr("__MACOSX/export/._reads.csv", "Finder")
        archive.writestr("export/reads.csv", "id;speed\n007;1,5\n")
    table = read_table(path, "reads", [])
    assert (table.text("id").tolist(), table.numbers("speed").tolist()) == (["007"], [1.5])
