"""Files as people really save them read as the clean ones do, and a doubtful file gets a question."""

import csv
import io
import json
import subprocess
import sys
import zipfile

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import peftlab
from peftlab import PeftlabError
from peftlab.userdata import hints

TEXTS = ["NA", "None", 'he said "no", twice', "café crème; très bon", "two\nlines", "=1+1 costs $5", "007"]
ROWS = [
    [text, ["good", "bad", "None"][i % 3]] for i, text in enumerate(TEXTS + [f"film number {i}" for i in range(14)])
]
TABLE = pd.DataFrame(ROWS, columns=["text", "label"])


def delimited(rows, **how):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | how).writerows(rows)
    return out.getvalue()


def labelled(labels, header=("text", "label"), **how):
    return delimited([header, *([f"some text {i}", label] for i, label in enumerate(labels))], **how)


def read(tmp_path, content, suffix=".csv", **options):
    path = tmp_path / f"rows{suffix}"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return peftlab.inspect(path, **options)


def rows_of(reading):
    labels = [reading.classes[n] if reading.classes else n for n in reading.answers]
    return [[*texts, label] for texts, label in zip(reading.texts.to_numpy().tolist(), labels, strict=True)]


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(content)
    return content.getvalue()


WHOLE = [["text", "label"], *ROWS]
CLEAN = delimited(WHOLE)
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without its mark": CLEAN.encode("utf-16-le"),
    "unicode text.txt": delimited(WHOLE, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": delimited(WHOLE, delimiter=";"),
    "declared": "sep=;\n" + delimited(WHOLE, delimiter=";"),
    "all quoted": delimited(WHOLE, quoting=csv.QUOTE_ALL),
    "titles": "Reviews\nExported on 3 May, by the shop\n\n" + CLEAN,
    "padded titles": delimited([["Reviews", ""], ["", ""], *WHOLE], delimiter=";"),
    "empty rows": delimited([row for line in WHOLE for row in (line, [], ["", ""], [" "])]),
    "index": TABLE.to_csv(),
    "index twice": TABLE.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "empty columns": delimited([["", *row, "", ""] for row in WHOLE]),
    "spelling": delimited([[" Text", "LABEL "], *ROWS[:-1], [ROWS[-1][0], f" {ROWS[-1][1].upper()} "]]),
    "joined": delimited([*WHOLE[:5], WHOLE[0], *WHOLE[5:]]),
    "other names": "A title\n" + delimited([["opinion", "verdict"], *ROWS]),
    "pandas.tsv": TABLE.to_csv(sep="\t", index=False),
    "excel.tsv": delimited(WHOLE, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "records.json": TABLE.to_json(orient="records"),
    "columns.json": TABLE.to_json(),
    "split.json": TABLE.to_json(orient="split"),
    "lines.json": TABLE.to_json(orient="records", lines=True),
    "wrapped.json": json.dumps({"version": 1, "data": TABLE.to_dict("records")}),
    "lines.jsonl": ("\n" + TABLE.to_json(orient="records", lines=True, force_ascii=False) + " \n").encode("utf-8-sig"),
    "index.parquet": TABLE.set_axis([n * n for n in range(len(TABLE))]).to_parquet(),
    "bytes.parquet": TABLE.map(str.encode).to_parquet(),
    "doccano.jsonl": TABLE.assign(label=[[label] for label in TABLE.label]).to_json(orient="records", lines=True),
    "titles.xlsx": workbook([["Read me"]], [["Reviews"], [], *WHOLE, []]),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved(tmp_path, name):
    reading = read(tmp_path, SAVED[name], "." + (name.partition(".")[2] or "csv"))
    assert rows_of(reading) == ROWS and reading.labels == {"bad": 7, "good": 7, "None": 7}
    assert not any(reading.skipped.values())


LANGUAGES = {  # a text, two labels, and the encodings that Windows saves that language in
    "Korean": ("이 영화는 정말 재미있었고 배우들의 연기도 훌륭했다", ["좋음", "나쁨"], ["cp949"]),
    "Russian": ("Эта книга оказалась гораздо интереснее, чем я думал", ["да", "нет"], ["cp1251", "koi8-r"]),
    "Japanese": ("この映画はとても面白くて、もう一度見たいと思いました", ["良い", "悪い"], ["cp932"]),
    "Chinese": ("这家餐厅的菜非常好吃，服务也很周到", ["好评", "差评"], ["gbk"]),
    "Polish": ("Ta książka była świetna, chociaż zakończenie mnie zdziwiło", ["miły", "zły"], ["cp1250"]),
    "Greek": ("Η ταινία ήταν πολύ καλή και οι ηθοποιοί εξαιρετικοί", ["καλό", "κακό"], ["cp1253"]),
}


@pytest.mark.parametrize(("language", "encoding"), [(k, e) for k, v in LANGUAGES.items() for e in v[2]])
def test_other_languages_keep_their_letters_and_the_encoding_is_named(tmp_path, language, encoding):
    text, labels, _ = LANGUAGES[language]
    rows = [[f"{text} {i}", labels[i % 2]] for i in range(12)]
    reading = read(tmp_path, delimited([WHOLE[0], *rows]).encode(encoding))
    assert rows_of(reading) == rows
    assert text.encode(reading.encoding) == text.encode(encoding) and "was read as" in reading.notes[0]


def test_the_whole_file_decides_its_encoding_and_the_user_overrules_it(tmp_path):
    text, labels, _ = LANGUAGES["Russian"]
    rows = [[f"plain words {i}", "ab"[i % 2]] for i in range(15_000)] + [[text, "a"]] * 20
    assert rows_of(read(tmp_path, delimited([WHOLE[0], *rows]).encode("cp1251")))[-1] == rows[-1]
    overruled = read(tmp_path, labelled(labels * 3).encode("cp866"), encoding="cp866")
    assert (overruled.classes, overruled.encoding) == (tuple(labels), "cp866")


def test_one_bad_byte_does_not_garble_a_file_in_silence(tmp_path):
    content = labelled(["très bon", "raté"] * 20).encode() + b"caf\xe9,rat\xc3\xa9\n"
    try:
        assert "encoding=" in " ".join(read(tmp_path, content).notes)
    except PeftlabError as error:
        assert "encoding=" in str(error)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ('text,label\na,x\n"b,y\nc,x\nd",y\ne,x\nf,y\n', "quotation mark on line 3"),
        (labelled(["Good", "good", "bad"] * 3), "'Good', 'good' are read as one class"),
        (labelled(["good.", "good", "bad"] * 3), "'good.', 'good' are read as two classes"),
        (labelled([200, 301, 302, 304, 400, 401, 403, 404, 429, 500, 503]), "--kind classification"),
        (labelled(["10%", "25%", "50%"] * 3), "--kind regression"),
        (labelled(["sport", "news", "sport;news"] * 3), "several labels in a cell"),
    ],
)
def test_a_reading_that_may_be_wrong_comes_with_a_note(tmp_path, content, note):
    assert note in " ".join(read(tmp_path, content).notes)


def test_a_spreadsheets_errors_escapes_and_stray_cells(tmp_path):
    rows = [WHOLE[0], *ROWS[7:], ["lost", "#N/A"], ["#REF!", "bad"], ["two_x000D_\nlines", "good"]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(rows)))
    book.active["XFD1"].number_format = "0.0"
    book.save(tmp_path / "rows.xlsx")
    reading = peftlab.inspect(tmp_path / "rows.xlsx")
    assert rows_of(reading) == [*ROWS[7:], ["two\nlines", "good"]]
    assert reading.skipped == {"no text": 1, "no label": 1}


def test_formulas_without_values_are_named_as_the_cause(tmp_path):
    book = openpyxl.Workbook()
    for row in [WHOLE[0], *([text, "=LEN(A2)"] for text, _ in ROWS[7:])]:
        book.active.append(row)
    book.save(tmp_path / "rows.xlsx")
    with pytest.raises(PeftlabError, match="formulas that were saved without their values"):
        peftlab.inspect(tmp_path / "rows.xlsx")


def test_a_split_that_is_left_out_is_named():
    reading = peftlab.inspect({"train": TABLE[:9], "validation_matched": TABLE[9:15], "unlabelled": TABLE[15:]})
    assert reading.summary()["splits"] == {"train": 9, "validation": 6} and "'unlabelled' left out" in reading.notes[0]


def test_tables_and_data_sets_read_as_files_do(tmp_path):
    names = ["good", "bad", "None"]
    numbered = datasets.Dataset.from_pandas(TABLE.assign(label=TABLE.label.map(names.index)))
    numbered = numbered.cast_column("label", datasets.ClassLabel(names=names))
    numbered.to_parquet(tmp_path / "rows.parquet")
    for source in (TABLE, TABLE.astype("category"), numbered, tmp_path / "rows.parquet"):
        assert rows_of(peftlab.inspect(source)) == ROWS
    assert peftlab.inspect(numbered).classes == (*names,)


def test_a_hub_id_goes_through_the_datasets_library(tmp_path, monkeypatch):
    (tmp_path / "hub").mkdir()
    TABLE[:15].to_parquet(tmp_path / "hub/train.parquet")
    TABLE[15:].to_parquet(tmp_path / "hub/test.parquet")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    for name in ("load_dataset", "load_dataset_builder"):
        real = getattr(datasets, name)
        folder = {"owner/films": tmp_path / "hub", "owner/absent": tmp_path / "cache" / "absent"}
        monkeypatch.setattr(datasets, name, lambda hub_id, subset, real=real, f=folder: real(str(f[hub_id]), subset))
    task = peftlab.load_task("owner/films")
    assert (task.name, task.source, set(task.test.text)) == ("films", "hub", set(TABLE.text[15:]))
    (tmp_path / "cache" / "absent").mkdir()
    with pytest.raises(PeftlabError, match="no file owner/absent, and the Hub"):
        peftlab.load_task("owner/absent")


@pytest.mark.parametrize(
    "texts", [['"Go," he said', 'a 5" disk', "plain"], ['"open', "middle", 'close"'], ['"Whole"', "b", "c"]]
)
def test_glue_style_quotation_marks_are_text(tmp_path, texts):
    content = "sentence\tlabel\n" + "".join(f"{text}\t{i % 2}\n" for i, text in enumerate(texts))
    assert read(tmp_path, content, ".tsv").texts["sentence"].tolist() == texts


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (["1", "1.0", "0", "0,0", " 1 ", "+1"], {}, [*"110011"]),
        (["TRUE", "true", "true", "False"], {}, ["true"] * 3 + ["False"]),
        (["１", "0", "ｘ"], {}, ["1", "0", "x"]),
        (["NA", "EU", "None"], {}, ["NA", "EU", "None"]),
        (["1", "0", "NA", ""], {}, ["1", "0"]),
        (["1", "0", "NA"], {"kind": "classification"}, ["1", "0", "NA"]),
        (["01", "1", "001", "2"], {}, ["01", "1", "001", "2"]),
        (["1.10", "1.1"], {"kind": "classification"}, ["1.10", "1.1"]),
        (["3,5", "4", "-0,25", "1.234,5"], {}, [3.5, 4, -0.25, 1234.5]),
        (["3.5", "1,234", "1e-2", "−2"], {}, [3.5, 1234, 0.01, -2]),
        (["1,234", "2,500", "7"], {"decimal": "comma"}, [1.234, 2.5, 7]),
        (["1,234", "2,000", "7"], {"decimal": "point", "kind": "regression"}, [1234, 2000, 7]),
        ([*"12345"], {"kind": "regression"}, [1, 2, 3, 4, 5]),
        ([str(n * n) for n in range(12)], {}, [n * n for n in range(12)]),
    ],
)
def test_labels(tmp_path, labels, options, expected):
    assert [row[1] for row in rows_of(read(tmp_path, labelled(labels, delimiter=";"), **options))] == expected


def test_decimal_commas_under_unknown_names(tmp_path):
    reading = read(tmp_path, labelled(["3,5", "1,25", "2,0"], ("Satz", "Wert"), delimiter=";"))
    assert (reading.text_columns, reading.answers.tolist()) == (("Satz",), [3.5, 1.25, 2])


@pytest.mark.parametrize(
    ("header", "texts", "label"),
    [
        ("id,Sentence 1,Sentence 2,score", ("Sentence 1", "Sentence 2"), "score"),
        ("idx,premise,hypothesis,gold_label", ("premise", "hypothesis"), "gold_label"),
        ("row,title,text,mood", ("text",), "mood"),
    ],
)
def test_columns_are_found(tmp_path, header, texts, label):
    reading = read(tmp_path, header + "".join(f"\n{i},a b c {i},d e f {i},{i % 2}" for i in range(8)))
    assert (reading.text_columns, reading.label_column) == (texts, label)


TWO_TEXTS = "left,right,label" + "".join(f"\na b c {i},d e f {i},{i % 2}" for i in range(8))
DOUBTS = [  # content, suffix, the message, and the option that settles it
    (TWO_TEXTS, ".csv", "'left', 'right'.*--text", {"text": ["Left", "right"]}),
    ("text,score,rating\na,1,2\nb,0,1", ".csv", "'score', 'rating'.*--label", {"label": "rating"}),
    (labelled(range(20)), ".csv", "classes or amounts.*--kind", {"kind": "regression"}),
    (labelled(["1,234", "2,500", "3"]), ".csv", "thousands mark.*decimal=comma", {"decimal": "comma"}),
    (labelled(["1.234", "2.500", "3"], delimiter=";"), ".csv", "thousands mark", {"decimal": "point"}),
    (delimited(ROWS[2:]), ".csv", "no header.*header=0", {"header": 0}),
    ("7,a b c,x\n8,d e f,y\n9,g h i,x\n10,j k l,y\n11,m n o,x", ".csv", "no header", {"header": 0, "label": 3}),
    (labelled(["1,2", "2,3", "1,3", "1", "2"]), ".csv", "several labels in a cell", {"decimal": "comma"}),
    ('text,label\n"Go" he said,1\nb,0', ".csv", "Line 2.*quotes=false", {"quotes": False}),
    (workbook(WHOLE, WHOLE), ".xlsx", "several sheets.*sheet=NAME", {"sheet": "sheet1"}),
    (labelled(["1.5", "(2.5)", "3"]), ".csv", "Row 3 has '.2.5.'", {"kind": "classification"}),
    (labelled([*range(30), "n.a."]), ".csv", "Row 32 has 'n.a.'", {"kind": "classification"}),
]


@pytest.mark.parametrize(("content", "suffix", "message", "answer"), DOUBTS, ids=[case[2] for case in DOUBTS])
def test_a_doubt_names_the_option_that_settles_it(tmp_path, content, suffix, message, answer):
    with pytest.raises(PeftlabError, match=message):
        read(tmp_path, content, suffix)
    assert read(tmp_path, content, suffix, **answer).rows >= 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("text,label\n", {}, "has no rows"),
        (labelled(["a", "A ", "a"]), {}, "single class 'a'"),
        (labelled(["", ""]), {}, "No row"),
        ("text,label\na,1\nb, c,0\nd,1\ne,0", {}, "Line 3 .* has 3 cells"),
        ("text,label,label\na,1,1", {}, "two columns named 'label'"),
        (labelled("abab"), {"text": "txt"}, "no column 'txt', only 'text', 'label'"),
        (labelled("abab"), {"text": "label", "label": "label"}, "another column"),
        (labelled("abab"), {"lable": "x"}, "Did you mean 'label'"),
        (labelled("abab"), {"encoding": "klingon"}, "Unknown encoding"),
        (labelled(["1,5", "2.5", "3"]), {}, "both decimal marks"),
        ('"text,label"\n"a b,x"\n"c d,y"\n', {}, "whole line .* is in quotation marks"),
        ("PK\x03\x04 and the rest of a workbook", {}, "Despite its name, rows.csv is an Excel workbook"),
        pytest.param(labelled("abab") + "x" * 1_000_001 + ",a", {}, "the limit is 1,000,000", id="a huge cell"),
        (labelled("aaaabbbbcc"), {}, "Too rare to split: the class 'c'"),
        (labelled("ab" * 10), {"train_size": 500}, "has 14 training rows .* 500 were asked for"),
    ],
)
def test_rows_that_cannot_be_a_task(tmp_path, content, options, message):
    (tmp_path / "rows.csv").write_text(content)
    with pytest.raises(PeftlabError, match=message):
        peftlab.load_task(tmp_path / "rows.csv", **options)


def test_skipped_rows_copies_and_overlap_are_counted(tmp_path):
    rows = "text,label,split\na b,x,train\nA  b,y,train\nc,y,Dev\na b,x,test\n,x,train\nd,,train\n ,,test\n"
    reading = read(tmp_path, rows)
    assert (reading.rows, reading.skipped) == (4, {"no text": 2, "no label": 1})
    assert (reading.duplicates, reading.conflicts) == (2, 1)
    assert reading.overlap == {"train and validation": 0, "train and test": 1, "validation and test": 0}
    with pytest.warns(UserWarning) as notes:
        peftlab.load_task(tmp_path / "rows.csv")
    assert [str(note.message)[:16] for note in notes] == [
        "Skipped 2 rows w",
        "Skipped 1 row wi",
        "train and test s",
        "Fewer than three",
    ]


def test_a_users_own_splits_stay_as_they_are(tmp_path):
    parts = {"train": TABLE[:12], "dev": TABLE[12:16], "test": TABLE[16:].rename(columns=str.upper)}
    for name, part in parts.items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    by_flags = peftlab.load_task(tmp_path / "train.csv", validation=tmp_path / "dev.csv", test=parts["test"])
    for task in (peftlab.load_task(tmp_path), peftlab.load_task(parts), by_flags):
        found = [set(rows.text) for rows in (task.train, task.validation, task.test)]
        assert found == [set(part.iloc[:, 0]) for part in parts.values()]


@given(counts=st.lists(st.integers(3, 60), min_size=2, max_size=5), seed=st.integers(0, 3))
def test_splits_are_stratified_seeded_whole_and_keep_copies_together(counts, seed):
    table = pd.DataFrame([(f"{c} {i}", f"c{c}") for c, n in enumerate(counts) for i in range(n)], columns=TABLE.columns)
    doubled = pd.concat([table, table[::3]])
    task, other = (peftlab.load_task(doubled, seed=s, split_seed=seed) for s in (0, 1))
    parts = [task.train, task.validation, task.test]
    assert sorted(text for part in parts for text in part.text) == sorted(doubled.text)
    assert sum(part.text.nunique() for part in parts) == len(table)
    assert all(part.label.nunique() == len(counts) for part in parts)
    tested = task.test.drop_duplicates().label.value_counts()
    assert all(abs(tested[c] - 0.2 * n) <= 1 + len(counts) / 2 for c, n in enumerate(counts))
    assert other.test.equals(task.test) and other.validation.equals(task.validation)


def test_the_split_seed_draws_other_rows():
    assert len({frozenset(peftlab.load_task(TABLE, split_seed=seed).test.text) for seed in (0, 0, 1)}) == 2


cell = st.text(st.sampled_from([*"ab ,;\t\"'|é=$\n1"]), min_size=1, max_size=12).map(str.strip).filter(bool)


@settings(max_examples=150)
@given(
    texts=st.lists(cell, min_size=2, max_size=6),
    delimiter=st.sampled_from(",;"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "My data\n", "a, b; c\n\n"]),
    flipped=st.booleans(),
)
def test_any_texts_survive_any_way_of_saving(tmp_path_factory, texts, delimiter, encoding, ending, title, flipped):
    rows = [[text, "xy"[i % 2]] for i, text in enumerate(texts)]
    lines = [row[:: -1 if flipped else 1] for row in [WHOLE[0], *rows]]
    content = (title + delimited(lines, delimiter=delimiter, lineterminator=ending)).encode(encoding)
    # Random letters are in no language, so nothing could tell that they are in cp1252.
    named = {"encoding": encoding} if encoding == "cp1252" else {}
    assert rows_of(read(tmp_path_factory.mktemp("rows"), content, **named)) == rows


INSERTED = [b"", b'"', b",", b"\n", b"\0", b"{", b"\xff", b"1,5", b"\t"]


@settings(max_examples=400)
@given(
    name=st.sampled_from(sorted(SAVED)),
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.sampled_from(INSERTED)), max_size=4),
    noise=st.none() | st.binary(max_size=30),
)  # fmt: skip
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path_factory, name, edits, noise):
    content = noise or (SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name])
    for where, cut, put in edits:
        at = int(where * len(content))
        content = content[:at] + put + content[at + cut :]
    path = tmp_path_factory.mktemp("fuzz") / f"rows.{name.partition('.')[2] or 'csv'}"
    path.write_bytes(content)
    try:
        reading = peftlab.inspect(path)
        json.dumps(reading.summary(), allow_nan=False)
        task = peftlab.load_task(reading)
    except PeftlabError as error:
        assert "\n" not in str(error) and len(str(error)) < 600
    else:
        assert len(task.train) + len(task.validation) + len(task.test) == reading.rows


@pytest.mark.parametrize("name", ["clean", "pandas.tsv", "lines.jsonl", "records.json", "index.parquet", "titles.xlsx"])
def test_the_limit_on_rows(tmp_path, monkeypatch, name):
    monkeypatch.setattr(hints, "MAX_ROWS", len(ROWS))
    assert read(tmp_path, SAVED[name], "." + (name.partition(".")[2] or "csv")).rows == len(ROWS)
    monkeypatch.setattr(hints, "MAX_ROWS", len(ROWS) - 1)
    with pytest.raises(PeftlabError, match="limit of 20 rows"):
        read(tmp_path, SAVED[name], "." + (name.partition(".")[2] or "csv"))


def test_size_is_checked_before_anything_is_read_or_unpacked(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(hints.MAX_BYTES + 1)
    with pytest.raises(PeftlabError, match="limit of 500 MB"):
        peftlab.inspect(tmp_path / "huge.csv")
    monkeypatch.setattr(hints, "MAX_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", "0" * 2 * 10**6)
    with pytest.raises(PeftlabError, match="unpacked, holds more than the limit of 1 MB"):
        peftlab.inspect(tmp_path / "packed.xlsx")


def test_reading_needs_no_torch(tmp_path):
    (tmp_path / "rows.csv").write_text(CLEAN, encoding="utf-8")
    code = "import peftlab, sys; peftlab.inspect(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path / "rows.csv"], check=True)
