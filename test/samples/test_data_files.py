"""Sample files: every form gives the same values, or a message that names the cause."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hls4ml_q import DataError
from hls4ml_q.host.port import Port
from hls4ml_q.samples.data_files import read_samples, write_samples
from hls4ml_q.samples.data_tables import read_table

VALUES = np.array([[0.5, -1.25, 3], [1500.5, 0.001, -2]])
CLEAN = "0.5,-1.25,3\n1500.5,0.001,-2\n"


def port(name, *shape):
    return Port(name, name, shape, (*range(len(shape)),), 8, True, 1.0, 0.0)


ONE, TWO = [port("in", 3)], [port("a:b", 2, 3), port("file", 1)]


def read(folder, name, content, ports=ONE):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_samples(folder / name, ports)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


FORMS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n\n"),
    "header": "x1,x2,x3\n" + CLEAN,
    "header in a code page": ("é,ü,ß\n" + CLEAN).encode("cp1252"),
    "header of elements": "Na,Mg,Al\n" + CLEAN,
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "comments": "# made by savetxt\n#too\n" + CLEAN.replace("3\n", "3  # first\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "sep=;\na;b;c\n" + CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "  " + CLEAN.replace(",", "   "),
    "space after commas": CLEAN.replace(",", ", "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "quotes": '"0.5","-1.25","3"\n"1500.5","0.001","-2"\n',
    "title": "My samples, run 3\n\na,b,c\n" + CLEAN,
    "title in a spreadsheet": "Run 3;;\nExported;2024;\n;;\na;b;c\n" + CLEAN.replace(",", ";"),
    "title and spaces": "Samples of run 3\n" + CLEAN.replace(",", " "),
    "header of wavelengths": "450nm,500nm,550nm\n" + CLEAN,
    "header on two lines": '"a\n(mm)","b, c",d\n' + CLEAN,
    "header as a comment": "#ID,X,Y\n########\n#1,2,3\n" + CLEAN,
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": '"0,5","-1,25",3\n"1500,5","0,001",-2\n',
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "exponents": "5E-1,-1.25,+3\n1.5005e+03,1e-3,-2.\n",
}


@pytest.mark.parametrize("name", ["données d'essai.CSV", "x.dat", "x.tsv"])
@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it(tmp_path, form, name):
    np.testing.assert_array_equal(read(tmp_path, name, FORMS[form]), [VALUES])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a,b,c\n0,1,2\n1,5,6\n", [[0, 1, 2], [1, 5, 6]]),
        ("0.0,1,2\n4,5,6\n", [[0, 1, 2], [4, 5, 6]]),
        ("0 1 2\n4 5 6\n", [[0, 1, 2], [4, 5, 6]]),
        ("0,1,2\n", [[0, 1, 2]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("label\n\n0\n# note\n2\r\r\n1\n\n", [[0], [2], [1]]),
    ],
)
def test_a_first_sample_that_counts_is_kept(text, rows):
    assert read_table(text.encode(), len(rows[0])).tolist() == rows


@pytest.mark.parametrize(
    ("text", "width", "message"),
    [
        ("0,1,2\n4,5,6\n", 3, "line 1 counts from 0.*header=False"),
        ("Run 3\n0,1,2\n" + CLEAN, 3, "line 2 counts from 0"),
        ("0,1\n0.5,2.0\n", 2, "line 1 counts from 0"),
        ("0\n0.5\n2.0\n", 1, "line 1 counts from 0"),
        ("1\n\n3\n", 1, "line 2 is blank"),
        ("about 1.5\n2.5\n", 1, "line 1"),
        ("\u22121.5\n2.5\n", 1, "line 1, column 1"),
        ("5%,6%,7%\n" + CLEAN, 3, "line 1, column 1"),
        ("error,n/a,null\n" + CLEAN, 3, "line 1, column 1"),
        (CLEAN + "#Value!,2,3\n", 3, "line 3, column 1"),
        (CLEAN + "#N/A,2,3 # note\n", 3, "line 3, column 1"),
        ('"Run\n1,2,3\n4",\n' + CLEAN, 3, "line 1"),
    ],
)
def test_a_line_that_may_be_a_sample_is_neither_dropped_nor_guessed(text, width, message):
    with pytest.raises(DataError, match=message):
        read_table(text.encode(), width)


BAD = [
    ("x.csv", "", "holds no samples"),
    ("x.csv", "a,b,c\n", "holds no samples"),
    ("x.csv", "1,2,3\n4,5\n", "line 2 has 2 values, but a sample has 3"),
    ("x.csv", ",a,b,c\n0,1,2,4\n", "line 2 has 4 values.*labels or row numbers"),
    ("x.csv", "0,5,1,5,2,5\n", "decimal commas"),
    ("x.csv", "1,,3\n", "line 1, column 2: the value is missing"),
    ("x.csv", "1,two,3\n", "line 1, column 2: 'two' is not a number"),
    ("x.csv", "#DIV/0!,2,3\n" + CLEAN, "line 1, column 1: '#DIV/0!' is not a number"),
    ("x.csv", "#N/A,#N/A,#N/A\n" + CLEAN, "line 1, column 1: '#N/A' is not a number"),
    ("x.csv", "NA,NA,NA\n" + CLEAN, "line 1, column 1: 'NA' is not a number"),
    ("x.csv", "a,b,c,note\n1,2,3,good\n", "line 2 has 4 values.*column of labels"),
    ("x.csv", "a,b,c\n1V,2V,3V\n" + CLEAN, "line 2 is a second line of words, such as '1V'"),
    *(
        ("x.csv", f"{CLEAN}{cell},2,3\n", "line 3, column 1: '#")
        for cell in ("#N/D", "#WERT!", "#ЗНАЧ!", "#YOK", "####")
    ),
    ("x.dat", "#N/D #N/D #N/D\n1 2 3\n", "line 1, column 1: '#N/D' is not a number"),
    ("x.csv", "1,2,3\n,,\n4,5,6\n", "line 2 has no values"),
    ("x.csv", "a,b,c\n,,\n4,5,6\n", "line 2 has no values"),
    ("x.tsv", "1\t2\t3\n\t\t\n", "line 2 has no values"),
    ("x.tsv", "1\t\t3\t4\n", "line 1 has 4 values.*column 2 is empty"),
    ("x.tsv", "1\t2\t3\n\t5\t6\n", "line 2, column 1: the value is missing"),
    ("x.csv", "1,2,3\n4,5,6\n7;8;9\n", "line 3 has 1 values"),
    ("x.csv", ",a,b\n7,1.5,2.5\n", "line 1: the first column numbers the rows.*index=False"),
    ("x.csv", "id,a,b\n1,1.5,2.5\n2,0,0\n", "line 1: the first column numbers the rows"),
    ("x.csv", ",0,1\n0,1.5,2.5\n", "line 1, column 1: the value is missing"),
    ("x.csv", "".join(f"{row},1.5,2\n" for row in range(5)), "line 1: the first column numbers the rows"),
    ("x.csv", "1.500;2;3\n", "line 1 has a point before three digits"),
    ("x.csv", "1.500,5;2;3\n", "line 1 has a point and line 1 a comma.*thousands"),
    ("x.csv", "1.500;2;3\n0,5;2;3\n", "line 1 has a point and line 2 a comma.*thousands"),
    ("x.dat", "1,000\t2\t3\n", "'1,000' is not a number.*decimal points"),
    ("x.csv", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("x.csv", saved(np.save, VALUES), "not text"),
    ("x.xlsx", CLEAN, "format of 'x.xlsx' is unknown"),
    ("x.npy", "", "it is empty"),
    ("x.npy", CLEAN, "not a NumPy file"),
    ("x.npy", saved(np.save, VALUES)[:-9], "truncated or damaged"),
    ("x.npz", saved(np.savez, VALUES)[:-9], "truncated or damaged"),
    ("x.npy", saved(np.save, np.array([{}])), "pickled objects"),
    ("x.npz", saved(np.savez, np.array([{}])), "pickled objects"),
    ("x.npy", saved(np.save, np.zeros((0, 3))), "holds no samples"),
    ("x.npy", saved(np.save, np.zeros((2, 4))), r"shape \(2, 4\), but the model's is \(N, 3\)"),
    ("x.npz", saved(np.savez, train=VALUES, test=VALUES), r"arrays \['train', 'test'\].*'in'"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[f"{name}: {text}" for name, _, text in BAD])
def test_bad_files(tmp_path, name, content, message):
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        read(tmp_path, name, content)


def test_missing_file(tmp_path):
    with pytest.raises(DataError, match=r"gone\.npy: cannot read it: No such file"):
        read_samples(tmp_path / "gone.npy", ONE)


@pytest.mark.parametrize("key", ["in", "x", "X", "x0"])
def test_npz_by_name(tmp_path, key):
    content = saved(np.savez, y=VALUES + 1, **{key: VALUES})
    np.testing.assert_array_equal(read(tmp_path, "x.npz", content), [VALUES])


def test_npz_by_shape(tmp_path):
    content = saved(np.savez, labels=[1, 0], images=VALUES)
    np.testing.assert_array_equal(read(tmp_path, "x.npz", content), [VALUES])


def test_a_line_holds_the_ports_one_after_another(tmp_path):
    first, second = read(tmp_path, "x.dat", "1 2 3 4 5 6 7\n", TWO)
    assert (first.tolist(), second.tolist()) == ([[[1, 2, 3], [4, 5, 6]]], [[7]])


@pytest.mark.parametrize("suffix", [".npz", ".dat", ".csv", ".tsv"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_what_is_written_reads_back_exactly(tmp_path, suffix, dtype):
    random = np.random.default_rng(0)
    batches = [(random.normal(size=(4100, *port.shape)) ** 9).astype(dtype) for port in TWO]
    write_samples(tmp_path / f"y{suffix}", batches, TWO)
    for found, written in zip(read_samples(tmp_path / f"y{suffix}", TWO, "output"), batches, strict=True):
        np.testing.assert_array_equal(found, written)
    assert [path.name for path in tmp_path.iterdir()] == [f"y{suffix}"]


@pytest.mark.parametrize("tensor", ["../../y", "/fc/Gemm_output_0", "a\\b", "C:y"])
def test_a_tensors_name_never_becomes_a_path(tmp_path, tensor):
    ports = [replace(port("y", 3), tensor=tensor), replace(port("y_1", 3), tensor="y")]
    write_samples(tmp_path / "y.npz", [VALUES, -VALUES], ports)
    assert zipfile.ZipFile(tmp_path / "y.npz").namelist() == ["y.npy", "y_1.npy"]
    np.testing.assert_array_equal(read_samples(tmp_path / "y.npz", ports, "output"), [VALUES, -VALUES])


@given(st.data())
@settings(max_examples=150, derandomize=True, deadline=None)
def test_any_spelling_of_a_table_gives_its_values(data):
    width, count = data.draw(st.integers(1, 4)), data.draw(st.integers(1, 4))
    values = np.random.default_rng(data.draw(st.integers(0, 99))).normal(size=(count, width)) * 1000
    separator, mark = data.draw(st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."][: 7 if width > 1 else 2]))
    quote, tail = data.draw(st.sampled_from(["", '"'])), data.draw(st.sampled_from(["", separator]))
    rows = [[f"{450 + column}nm" for column in range(width)]] * data.draw(st.integers(0, 1))
    rows += [[repr(value).replace(".", mark) for value in row] for row in values.tolist()]
    lines = data.draw(st.sampled_from([[], ["# a; b, c"], ["Spectra, by day; all", ""]]))
    lines = lines + [separator.join(quote + cell + quote for cell in row) + tail for row in rows]
    text = data.draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n" if width > 1 else "\r\r\n"])).join(lines)
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    np.testing.assert_array_equal(read_table(text.encode(encoding), width), values)


def test_a_file_for_each_port(tmp_path):
    paths = [tmp_path / "a.npy", tmp_path / "b.csv"]
    np.save(paths[0], VALUES[None])
    paths[1].write_text("7\n")
    assert [batch.tolist() for batch in read_samples(paths, TWO)] == [[VALUES.tolist()], [[7]]]
    with pytest.raises(DataError, match="one array, but the model has 2 inputs"):
        read_samples(paths[0], TWO)
    with pytest.raises(DataError, match="can hold one array, but the model has 2 outputs"):
        write_samples(paths[0], read_samples(paths, TWO), TWO)
