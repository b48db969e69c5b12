import json
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from retrieval import OutfitError
from retrieval.catalogue.conditions import Condition
from retrieval.catalogue.fields import typed_columns
from retrieval.catalogue.join import Catalogue, join, with_key
from retrieval.tables import read_table

CLEAN = {
    "file": ["a.jpg", "b.jpg"],
    "code": ["007", "120"],
    "price": [79.9, 1200.0],
    "added": [date(2024, 3, 25), date(2024, 1, 2)],
}


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode())
    return {name: column.to_pylist() for name, column in typed_columns(read_table(path)).items()}


@pytest.mark.parametrize(
    "content",
    [
        "file,code,price,added\na.jpg,007,79.9,2024-03-25\nb.jpg,120,1200,2024-01-02\n",
        "\ufefffile;code;price;added\r\na.jpg;007;79,90;25.03.2024\r\nb.jpg;120;1.200,00;02.01.2024\r\n",
        "file\tcode\tprice\tadded\na.jpg\t007\t$79.90\t3/25/2024\n\nb.jpg\t120\t$1,200\t1/2/2024",
        'Spring stock, draft,,,\n,,,\nfile, code, price, added\na.jpg,007,79.9,25 Mar 2024\n,,,\n'
        'b.jpg,120,"1,200.00",2 Jan 2024\n',
        "sep=;\nfile;code;price;added;\na.jpg;007;79,9 €;25/03/2024;\n"
        "b.jpg;120;1200 €;02/01/2024;\n",
    ],
    ids=["clean", "german excel", "american tabs", "title and blanks", "currency"],
)  # fmt: skip
def test_text_as_people_save_it_reads_like_the_clean_file(content, tmp_path):
    assert read(tmp_path / "stock.CSV", content) == CLEAN


def test_excel_parquet_and_json_lines_read_like_the_clean_file(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Spring stock"], [], list(CLEAN), *zip(*CLEAN.values(), strict=True)):
        book.active.append(row)
    book.save(tmp_path / "stock.xlsx")
    pq.write_table(pa.table(CLEAN), tmp_path / "stock.parquet")
    lines = "\n\n".join(json.dumps(row, default=str) for row in pa.table(CLEAN).to_pylist())
    assert read(tmp_path / "stock.xlsx") == CLEAN
    assert read(tmp_path / "stock.parquet") == CLEAN
    assert read(tmp_path / "stock.jsonl", lines) == CLEAN


@pytest.mark.parametrize("cells", [("1,234", "2,500"), ("01/02/2024", "03/04/2024")])
def test_an_ambiguous_column_is_not_guessed(cells, tmp_path):
    (tmp_path / "t.csv").write_text("file;x\na;{}\nb;{}".format(*cells))
    column = typed_columns(read_table(tmp_path / "t.csv"))["x"]
    assert column.to_pylist() == list(cells)
    with pytest.raises(OutfitError, match=cells[0]):
        Condition.parse("x<3", ["x"]).test(column)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"file,name\na.jpg,caf\xe9\n", "UTF-8"),
        (b"file,size,Size\na,1,2\n", "two columns"),
        (b'file,name\na,"open\nb,c\n', "quotation"),
        (b"file,price\na,1\nb,1\nc,1\nd,1\ne,1\nf,2,50\n", "line 7"),
    ],
)
def test_a_broken_table_is_named_with_its_cause(content, cause, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(OutfitError, match=rf"t\.csv.*{cause}"):
        read_table(tmp_path / "t.csv")


PATHS = ["/p/men/1.jpg", "/p/women/1.jpg", "/p/men/Coat.JPG", "/p/men/007.png", "/p/men/x.jpg"]


def test_rows_join_by_path_name_or_stem_in_any_case():
    links, report = join(PATHS, ["007", "coat.jpg", "WOMEN\\1.jpg", "men/1", "7"], "key")
    assert links.tolist() == [3, 2, 1, 0, -1]
    assert (report.photos_without_row, report.rows_without_photo) == (["/p/men/x.jpg"], ["7"])


def test_an_ambiguous_key_joins_nothing():
    links, report = join(PATHS, ["1.jpg", "coat", "COAT", "x"], "key")
    assert links.tolist() == [-1, -1, -1, -1, 3]
    assert report.ambiguous_keys == ["1.jpg", "COAT", "coat"]


def test_a_row_for_another_folder_is_not_given_to_a_photo_of_the_same_name():
    assert join(PATHS, ["men/1.jpg", "women/x.jpg"], "key")[0].tolist() == [0, -1, -1, -1, -1]


def test_the_key_column_is_found_or_asked_for(tmp_path):
    (tmp_path / "t.csv").write_text("size,photo\n1,coat\n2,x\n")
    assert with_key(Catalogue(read_table(tmp_path / "t.csv"), None), PATHS).key == "photo"
    (tmp_path / "t.csv").write_text("front,back\nx,coat\ncoat,x\n")
    with pytest.raises(OutfitError, match="--key"):
        with_key(Catalogue(read_table(tmp_path / "t.csv"), None), PATHS)


@pytest.mark.parametrize(
    ("text", "passing"),
    [
        ("price<80", [True, False]),
        ("PRICE >= 79,95", [False, True]),
        ("code=007", [True, False]),
        ("code=7", [False, False]),
        ("file='A.JPG'", [True, False]),
        ("file~b.", [False, True]),
        ("added>2024-02-01", [True, False]),
        ("file=__import__('os').getpid()", [False, False]),
    ],
)
def test_conditions_compare_by_the_columns_type(text, passing):
    condition = Condition.parse(text, CLEAN)
    assert condition.test(pa.array(CLEAN[condition.field])).tolist() == passing


@pytest.mark.parametrize(
    ("text", "hint"), [("prise<80", "price"), ("price", "such as"), ("price<cheap", "number")]
)
def test_a_bad_condition_gets_a_hint(text, hint):
    with pytest.raises(OutfitError, match=hint):
        Condition.parse(text, CLEAN).test(pa.array(CLEAN["price"]))
