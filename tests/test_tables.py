import json
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval import OutfitError
from retrieval.catalogue.column_types import typed_columns
from retrieval.catalogue.data_rows import data_rows
from retrieval.catalogue.values import read_numbers
from retrieval.tables import read_table

CLEAN = {
    "file": ["a.jpg", "b.jpg"],
    "code": ["007", "120"],
    "price": [79.9, 1200.0],
    "added": [date(2024, 3, 25), date(2024, 1, 2)],
}
ROWS = [list(CLEAN), *map(list, zip(*CLEAN.values(), strict=True))]


def read(source, content=None):
    if content is not None:
        source.write_bytes(content if isinstance(content, bytes) else content.encode())
    return typed_columns(data_rows(read_table(source))).to_pydict()


def workbook(rows=ROWS):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


AS_SAVED = {
    "clean": "file,code,price,added\na.jpg,007,79.9,2024-03-25\nb.jpg,120,1200,2024-01-02\n",
    "german excel": "\ufefffile;code;price;added\r\na.jpg;007;79,90;25.03.2024\r\n"
    "b.jpg;120;1.200,00;02.01.2024\r\n",
    "american tabs": "file\tcode\tprice\tadded\na.jpg\t007\t$79.90\t3/25/2024\n\n"
    "b.jpg\t120\t$1,200\t1/2/2024",
    "title and blanks": "Spring stock, draft,,,\n,,,\nfile, code, price, added\n"
    'a.jpg,007,79.9,25 Mar 2024\n,,,\nb.jpg,120,"1,200.00" ,2 Jan 2024\n',
    "currency": "sep=;\nfile;code;price;added;\na.jpg;007;79,9 €;25/03/2024;\n"
    "b.jpg;120;1200 €;02/01/2024;\n",
    "units and serials": "file,code,price,added\n,,EUR,\na.jpg,007,79.9,45376\n"
    "b.jpg,120,1200,45293",
    "repeats and totals": "file,code,price,added\na.jpg,007,7.99E+01,2024-03-25\n"
    "b.jpg,120,1200,2024-01-02\nb.jpg,120,1200,2024-01-02\nTotal,,2479.9,\n",
    "header again": "file,code,price,added\na.jpg,007,79.9,2024-03-25\nfile,code,price,added\n"
    "b.jpg,120,1200,2024-01-02\n",
}


@pytest.mark.parametrize("case", AS_SAVED)
def test_text_as_people_save_it_reads_like_the_clean_file(case, tmp_path):
    assert read(tmp_path / "stock.CSV", AS_SAVED[case]) == CLEAN


def test_every_format_reads_like_the_clean_file(tmp_path):
    workbook([["Spring stock"], [], *ROWS]).save(tmp_path / "stock.xlsx")
    pq.write_table(pa.table(CLEAN), tmp_path / "stock.parquet")
    records = pa.table(CLEAN).to_pylist()
    lines = "\n\n".join(json.dumps(row, default=str) for row in records)
    items = ("".join(f"<g:{k}>{v}</g:{k}>" for k, v in row.items()) for row in records)
    feed = f"<rss xmlns:g='urn:g'><title>x</title><item>{'</item><item>'.join(items)}</item></rss>"
    frame = pd.DataFrame(CLEAN)
    for source, content in (
        (tmp_path / "stock.xlsx", None),
        (tmp_path / "stock.parquet", None),
        (tmp_path / "stock.jsonl", lines),
        (tmp_path / "stock.json", lines),
        (tmp_path / "stock.json", json.dumps(records, default=str)),
        (tmp_path / "stock.json", json.dumps({"products": records}, default=str, indent=1)),
        (tmp_path / "stock.xml", feed),
        (frame, None),
        (frame.set_index("file"), None),
        (frame.astype({"price": "float32", "file": "category", "added": "datetime64[ns]"}), None),
        (frame.assign(price=[79.9, "1200"]), None),
        (pa.table(CLEAN), None),
    ):
        assert read(source, content) == CLEAN


@pytest.mark.parametrize("index", [[0, 1], ["coat", "hat"]])
@pytest.mark.parametrize("names", [["file"], ["file", "code"], list(CLEAN)])
def test_a_header_may_leave_its_first_column_unnamed(index, names, tmp_path):
    pd.DataFrame(CLEAN, index)[names].to_csv(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv") == {"column 1": index} | {name: CLEAN[name] for name in names}


@pytest.mark.parametrize(("encoding", "named"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16")])
def test_excels_own_encodings_are_read_and_named(encoding, named, tmp_path):
    text = "file\tname\r\na.jpg\tCrème “Größe” 9 €\r\n"
    assert read(tmp_path / "t.txt", text.encode(encoding))["name"] == ["Crème “Größe” 9 €"]
    assert named in read_table(tmp_path / "t.txt").notes[0]


@pytest.mark.parametrize(
    ("name", "content", "cells"),
    [
        ("t.tsv", 'file\tx\na\t"Ava" wrap dress\nb\t"1\n2"\n', ['"Ava" wrap dress', "1\n2"]),
        ("t.tsv", 'file\tx\na\t"Ava wrap\nb\t5" heel\n', ['"Ava wrap', '5" heel']),
        ("t.csv", 'x,file\n"Ava" wrap,"a, b"\n', ['"Ava" wrap']),
        ("t.csv", f"file,x\na,{'y' * 140_000}\nb\n", ["y" * 140_000, None]),
        ("t.jsonl", '{"file": "a"}\n{"x": "\\ud800!"}', [None, "?!"]),
    ],
    ids=range(5),
)
def test_odd_cells_are_read(name, content, cells, tmp_path):
    assert read(tmp_path / name, content)["x"] == cells


def test_what_a_workbook_hides_is_left_out(tmp_path):
    book = workbook([[None, "cost", *ROWS[0]], *([None, 5, *row] for row in [*ROWS[1:], "xyzw"])])
    book.active.column_dimensions["B"].hidden = book.active.row_dimensions[4].hidden = True
    secret = book.create_sheet("suppliers")
    secret.sheet_state = "hidden"
    for _ in range(9):
        secret.append(["file", "supplier"])
    book.create_sheet("cover", 0).append(["Spring"])
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == CLEAN
    assert "Hidden" in read_table(tmp_path / "t.xlsx").notes[0]


def test_hidden_rows_count_from_the_top_of_the_sheet(tmp_path):
    book = workbook([[], [], ROWS[0], ROWS[1], list("wxyz"), ROWS[2]])
    book.active.row_dimensions[5].hidden = True
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == CLEAN


def test_a_stray_cell_far_away_costs_nothing(tmp_path):
    book = workbook()
    book.active["XFD1048576"] = " "  # the rectangle up to it would take 500 GB
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == CLEAN


def opendocument(path, *rows):
    def cells(row):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        return "".join(map(cell.format, row))

    body = "".join(f"<table:table-row {how}>{cells(row)}</table:table-row>" for how, row in rows)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml",
            '<office:document-content><table:table table:name="t"><table:table-column/>'
            f'<table:table-column table:visibility="collapse"/>{body}</table:table>'
            "</office:document-content>",
        )
    return path


def test_opendocument_hides_and_is_bounded_too(tmp_path):
    rows = [("", ["file", "cost"]), ('table:visibility="filter"', "x1"), ("", "a2")]
    assert read(opendocument(tmp_path / "t.ods", *rows)) == {"file": ["a"]}
    far = ('table:number-rows-repeated="1000000"', "x" * 30)
    with pytest.raises(OutfitError, match="stray"):
        read(opendocument(tmp_path / "t.ods", *rows, far))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("1,234", "2,500"), "two readings"),
        (("01/02/2024", "03/04/2024"), "month first"),
        (("9 EUR", "9 USD"), "currencies"),
        (("$9", "9 €"), "currencies"),
        (("9", "ask us"), "ask us"),
    ],
)
def test_an_ambiguous_column_stays_text_and_is_named(cells, cause, tmp_path):
    (tmp_path / "t.csv").write_text("file;price\na;{}\nb;{}".format(*cells), "utf-8")
    table = read_table(tmp_path / "t.csv")
    assert typed_columns(table)["price"].to_pylist() == list(cells)
    assert cause in table.notes[0]


FULL_WIDTH = str.maketrans("0123456789", "".join(chr(0xFF10 + digit) for digit in range(10)))


@settings(max_examples=200)
@given(
    st.integers(-(10**12), 10**12),
    st.sampled_from([".,", ". ", ".'", ".", ",.", ",\u00a0", ",\u202f", ","]),
    st.sampled_from(
        ["{}", "{} CAD", "{} zł", "R$ {}", "€{}", "CHF {}", "${} USD", "{} kr.", "{}円"]
    ),
    st.booleans(),
)
def test_an_amount_reads_back_however_it_is_written(cents, marks, form, wide):
    digits = f"{cents / 100:,.2f}".translate({ord("."): marks[0], ord(","): marks[1:]})
    text = form.format(digits.translate(FULL_WIDTH) if wide else digits)
    by_mark = read_numbers(pa.array([text])).by_mark
    assert {mark: list(numbers) for mark, numbers in by_mark.items()} == {marks[0]: [cents / 100]}


@pytest.mark.parametrize(
    "code", ["007", "USD100", "ABC 12", "1E5", "1234567890123456", "1-2", "1.2.3"]
)
def test_a_code_is_no_number(code):
    assert not read_numbers(pa.array([code])).by_mark


BROKEN = [
    ("t.csv", b"", "no rows"),
    ("t.csv", b"PK\x03\x04\x00\x00\x81", "CSV UTF-8"),
    ("t.csv", b"file,size,Size\na,1,2\n", "two columns"),
    ("t.csv", b'file,name\na,"open\nb,c\n', "line 2.*quotation"),
    ("t.csv", b"file,price\na,1\nb,1\nc,1\nd,1\ne,1\nf,2,50\n", "line 7"),
    ("t.csv", b"a" + b",a" * 3000 + b"\n1" + b",1" * 3000, "2,000 columns"),
    ("t.csv", b"a,b\n1," + b"x" * 4_000_001, "characters"),
    ("t.jsonl", b'{"a": 1}\n3', "line 2"),
    ("t.jsonl", b'{"a":' * 100_000, "nested"),
    ("t.jsonl", b"".join(b'{"%d": 1}\n' % n for n in range(3000)), "columns"),
    ("t.json", b'[{"a": 1},', "not valid JSON"),
    ("t.xml", b"<rss><item>", "XML"),
    ("t.xml", b"<html/>", "item"),
    ("t.xlsx", b"file,name", "workbook"),
    ("t.parquet", b"file,name", "Parquet"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_broken_table_is_named_with_its_cause(name, content, cause, tmp_path):
    with pytest.raises(OutfitError, match=rf"{name}.*{cause}"):
        read(tmp_path / name, content)


def test_a_time_out_of_range_is_named_by_its_column(tmp_path):
    pq.write_table(
        pa.table({"seen": pa.array([2**60], pa.timestamp("us"))}), tmp_path / "t.parquet"
    )
    with pytest.raises(OutfitError, match="'seen'"):
        read(tmp_path / "t.parquet")
