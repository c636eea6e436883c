"""The reader's own CSV files. All their data are made up."""

import ast
import csv
import io
import re

import pytest

ROWS = [(i / 4 + 10 * (i % 2), (i * 7 % 11) - 2.5, "ab"[i % 2]) for i in range(40)]


def as_csv(rows=ROWS, header=("width", "height", "kind"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def rows_in_use(reader):
    program = reader.text("program")
    patterns = r"x = np.array\((.*), dtype", r"y = np.array\((.*)\)", r"classes = (.*)"
    x, y, classes = (ast.literal_eval(re.search(one, program)[1]) for one in patterns)
    return sorted((*point, classes[label]) for point, label in zip(x, y))


def test_a_file_trains_and_its_program_repeats_the_run(reader, tmp_path):
    assert "Using 40 rows" in reader.load(as_csv())
    reader.step(20)
    assert reader.score("val_accuracy") == 1
    found = reader.run_copy(tmp_path, "print('sizes', [len(x), len(x_val)])")
    assert found["loss"] == pytest.approx(reader.score("loss"), rel=1e-7)
    assert found["sizes"] == [30, 10]


@pytest.mark.parametrize(
    "text",
    [
        as_csv(delimiter=";"),
        as_csv(delimiter=";").replace(".", ","),
        as_csv(delimiter=";", header=None).replace(".", ","),
        as_csv(quoting=csv.QUOTE_ALL).replace(".", ","),
        as_csv(delimiter="\t", lineterminator="\r"),
        "\ufeff" + as_csv().replace(",", " , ") + "\n,,\n",
        as_csv([(i, *row) for i, row in enumerate(ROWS)], ("id", "width", "height", "kind")),
    ],
    ids=["semicolons", "decimal commas", "no header", "quoted commas", "tabs", "untidy", "ids"],
)
def test_dialects_give_the_same_rows(reader, text):
    reader.load(text)
    assert rows_in_use(reader) == sorted(ROWS)


def test_columns_can_be_chosen(reader):
    reader.load(as_csv([(*row, -row[0]) for row in ROWS], ("width", "height", "kind", "depth")))
    reader.choose(up=3)
    assert rows_in_use(reader) == sorted((a, -a, kind) for a, _, kind in ROWS)


def test_gaps_are_left_out_and_counted(reader):
    assert "3 rows with a gap" in reader.load(as_csv() + "1,,a\nNA,2,b\n1,2,\n")
    assert rows_in_use(reader) == sorted(ROWS)


def test_faulty_rows_are_left_out_only_on_request(reader):
    message = reader.load(as_csv() + "1,12 cm,a\n1,2\n1,2,c\n")
    assert "Row 42 has “12 cm” in “height”" in message
    reader["skip"].check()
    assert "3 faulty rows" in reader.file_message()
    assert rows_in_use(reader) == sorted(ROWS)


def test_another_encoding_can_be_chosen(reader):
    assert "not UTF-8" in reader.load(as_csv().replace(",a", ",é").encode("cp1252"))
    reader.choose(encoding="Windows-1252")
    reader.file_message()
    assert reader["classes"].locator("bdi").all_text_contents() == ["b", "é"]


def test_a_long_file_is_thinned_and_keeps_its_rare_class(reader):
    message = reader.load(as_csv(ROWS * 2500 + [(0, 0, "rare"), (1, 1, "rare")]))
    assert "1,002 rows, spread evenly over 100,002" in message
    reader.step(1)
    assert reader.text("epoch") == "1"
    assert [kind for *_, kind in rows_in_use(reader)].count("rare") == 2


FAULTS = {
    "no rows": "",
    "2 columns": "a,b\n1,2\n3,4\n",
    "only one class, “a”": as_csv(ROWS[::2]),
    "40 different values": as_csv([(a, b, a) for a, b, _ in ROWS]),
    "“height” is 5 in every row": as_csv([(a, 5, kind) for a, _, kind in ROWS]),
    "“c” in only one row": as_csv() + "1,2,c\n",
    "Row 42 has 4 cells": as_csv() + "1,2,5,a\n",
    "Row 42 has a quotation mark": as_csv() + '1,2,"a\n1,2,b\n',
    "Thousands": as_csv() + '"3,750",2,a\n',
    "too large": as_csv() + "1e999,2,a\n",
    "spreadsheet": "PK\3\4\0\0",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_file_is_explained_and_nothing_is_lost(reader, cause):
    reader.load(as_csv())
    reader.step(2)
    program = reader.text("program")
    assert cause in reader.load(FAULTS[cause])
    assert (reader.text("program"), reader.text("epoch")) == (program, "2")


def test_a_huge_file_is_refused(reader, tmp_path):
    (tmp_path / "huge.csv").write_text("1,2,a\n" * 3_500_000)
    reader["file"].set_input_files(tmp_path / "huge.csv")
    assert "the limit is 20 MB" in reader.file_message()


def test_a_file_s_text_stays_text_and_stays_here(reader, server, tmp_path):
    columns = ["<img src=secret onerror=alert(1)>", 'secret"]\nraise SystemExit(1) #']
    classes = ["<b>secret</b>", "secret'''\"\"\"\\", "secret\u2028${1}\u202e\\N{DASH}🥔"]
    rows = [(a, b, classes[i % 3]) for i, (a, b, _) in enumerate(ROWS)]
    reader.load(as_csv(rows, [*columns, "</select><i>"]), name="<img src=secret>.csv")
    reader.step(2)
    assert sorted(reader["classes"].locator("bdi").all_text_contents()) == sorted(classes)
    assert reader["app"].locator("img, bdi *, option *").count() == 0
    found = reader.run_copy(tmp_path, "print('names', ascii([columns, sorted(classes)]))")
    assert found["names"] == [columns, sorted(classes)]
    assert "secret" not in reader.copy("a link") + reader.page.url + "".join(server[1])
