import pytest

from retrieval import OutfitError
from retrieval.files import write_output, writing_output


def test_an_earlier_output_about_the_same_thing_is_replaced(tmp_path):
    for content in (b"first", b"second", b"second", b"third"):
        write_output(tmp_path / "new" / "a.csv", content, "the export of A")
    assert [file.read_bytes() for file in (tmp_path / "new").iterdir()] == [b"third"]


@pytest.mark.parametrize("case", ["the user's own", "about another thing", "edited", "linked"])
def test_any_other_file_is_kept(case, tmp_path):
    path = tmp_path / "a.csv"
    if case == "about another thing":
        write_output(path, b"precious", "the export of B")
    elif case == "linked":
        (tmp_path / "mine.csv").write_bytes(b"precious")
        path.symlink_to(tmp_path / "mine.csv")
    else:
        if case == "edited":
            write_output(path, b"exported", "the export of A")
        path.write_bytes(b"precious")
    with pytest.raises(OutfitError, match=r"a\.csv exists"):
        write_output(path, b"new", "the export of A")
    assert path.read_bytes() == b"precious"


def test_a_failed_run_leaves_the_earlier_output_replaceable(tmp_path):
    path = tmp_path / "a.csv"
    write_output(path, b"first", "the export")
    with pytest.raises(KeyboardInterrupt), writing_output(path, "the export") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"first"
    write_output(path, b"second", "the export")
    assert path.read_bytes() == b"second"


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("x")
    with pytest.raises(OutfitError, match=r"Cannot write .*a\.csv"):
        write_output(tmp_path / "file" / "a.csv", b"new", "the export")
