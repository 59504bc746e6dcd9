"""Estimates, and the devices that they are held against."""

import json
import re

import pytest
from schedules import convert, mlp, residual, small_part, warnings

from hls4ml_q import ConfigError
from hls4ml_q.report.estimate import estimate_table

KINDS = ("LUT", "FF", "BRAM_18K", "DSP")
MODEL = mlp(24, 12, 6)


def test_an_estimate_is_json_whose_layers_add_up():
    estimate = convert(residual(8, 12), board="Pynq-Z1", clock_period=8, TargetFPS=1e5).estimate()
    assert json.loads(json.dumps(estimate)) == estimate
    layers = {layer["Name"]: layer for layer in estimate["Layers"]}
    for key in (*KINDS, "Multipliers"):
        assert sum(layer[key] for layer in layers.values()) == pytest.approx(estimate[key], abs=len(layers) / 2)
    assert estimate["IntervalCycles"] == layers[estimate["Bottleneck"]]["Cycles"] < estimate["LatencyCycles"]
    assert estimate["IntervalCycles"] == max(layer["Cycles"] for layer in layers.values())
    assert estimate["FPS"] == 125e6 / estimate["IntervalCycles"]
    assert layers["conv"]["Cycles"] * layers["conv"]["PE"] * layers["conv"]["SIMD"] == 12 * 12 * 8 * 8 * 9


def test_the_table_has_each_layer_the_totals_and_a_verdict():
    estimate = convert(MODEL, {"fc0": {"PE": 2, "SIMD": 3}}, board="Pynq-Z1", clock_period=10).estimate()
    table = estimate_table(estimate)
    rows = {line.split()[0]: line.split()[1:] for line in table.splitlines() if line}
    assert {layer["Name"] for layer in estimate["Layers"]} < rows.keys()
    assert rows["fc0"][:6] == ["*", "matvec", "2", "3", "48", "6"]
    assert rows["Total"] == [f"{estimate[key]:,}" for key in ("IntervalCycles", "Multipliers", *KINDS)]
    assert rows["Available"] == ["53,200", "106,400", "280", "220"]
    assert "2,083,333 frames a second at 10 ns" in table
    assert "It fits xc7z020clg400-1. These figures are estimates" in table


def test_an_unknown_part_converts_and_whether_it_fits_is_unknown(caplog):
    estimate = convert(MODEL, part="xcku060-ffva1156-2-e", TargetFPS=1e6).estimate()
    assert (estimate["Fits"], estimate["Available"], estimate["Part"]) == (None, None, "xcku060-ffva1156-2-e")
    assert estimate["FPS"] >= 1e6
    assert "Whether it fits xcku060-ffva1156-2-e is unknown" in estimate_table(estimate)
    assert not warnings(caplog)


def test_the_table_says_when_a_design_does_not_fit(tmp_path):
    assert "It does not fit xctiny." in estimate_table(convert(MODEL, **small_part(tmp_path, LUT=9, DSP=0)).estimate())


def test_boards_have_the_capacities_of_the_fact_sheet(shared):
    rows = re.findall(
        r"^\| (.+?) \| (xc\S+) \|" + r" ([\d,]+) \|" * 5, (shared / "vitis-hls.md").read_text(), re.MULTILINE
    )
    assert len(rows) == 7
    for boards, part, *amounts in rows:
        for board in boards.partition(" (")[0].split(", "):
            estimate = convert(MODEL, board=board).estimate()
            assert estimate["Part"] == part
            counts = (int(text.replace(",", "")) for text in amounts)
            assert estimate["Available"] == dict(zip((*KINDS, "URAM"), counts))


@pytest.mark.parametrize(
    ("keywords", "luts"),
    [
        ({"board": "pynq_z2"}, 53200),
        ({"board": "KV260_SOM"}, 117120),
        ({"board": "u55c"}, 1303680),
        ({"board": "RFSoC-4x2"}, 425280),
        ({"part": "xc7a100tcsg324-1"}, 63400),
        ({"part": "XC7Z020-CLG484-2"}, 53200),
        ({"board": "zcu104", "part": "XCZU7EV-ffvc1156-2-e"}, 230400),
    ],
)
def test_names_are_found_however_they_are_written(keywords, luts):
    assert convert(MODEL, **keywords).estimate()["Available"]["LUT"] == luts


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"board": "zcu14"}, "Board: 'zcu14' is unknown. Did you mean 'ZCU104'? Add others with a DeviceFile."),
        ({"board": "Pynq-Z1", "part": "xck26"}, "the board Pynq-Z1 carries the part xc7z020clg400-1, not xck26."),
        ({"device_file": "absent.yml"}, "cannot read absent.yml"),
    ],
)
def test_a_wrong_device_is_an_error(keywords, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        convert(MODEL, **keywords)


def test_a_device_file_adds_and_replaces_entries(tmp_path):
    (path := tmp_path / "my devices.yml").write_text(
        "FormatVersion: 1\n"
        "Parts:\n"
        "  xc7a35t: {LUT: 20800, FF: 41600, BRAM_18K: 100, DSP: 90}\n"
        "  XC7Z020: {lut: 4e4, ff: 8e4, bram_18k: 200, dsp: 0}\n"
        "Boards:\n"
        "  Arty: {Part: xc7a35ticsg324-1L}\n"
        "  zcu_104: {Part: xc7a35tcpg236-1}\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )

    def available(board):
        return list(
            convert(MODEL, PipelineStyle="dataflow", board=board, device_file=path).estimate()["Available"].values()
        )

    assert available("arty") == available("ZCU104") == [20800, 41600, 100, 90, 0]
    assert available("Pynq-Z1") == [40000, 80000, 200, 0, 0]
    assert available("KV260") == [117120, 234240, 288, 1248, 64]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Parts: {p: {LUT: 1, FF: 1}}", "Parts.p lacks BRAM_18K, DSP."),
        ("Parts: {p: {LUTs: 1}}", "unknown key 'LUTs'. Did you mean 'LUT'?"),
        ("Parts: {p: {LUT: -5}}", "Parts.p.LUT: -5 must be greater than 0."),
        ("Parts:\n  p:\n    LUT: 53,200", "Parts.p.LUT: '53,200' is not a number."),
        ("Boards: {b: {Processor: zynqmp}}", "Boards.b lacks Part."),
        ("Boards: [b]", "Boards: expected keys and values"),
        ("FormatVersion: 4", "FormatVersion: the file has format 4"),
    ],
)
def test_a_faulty_device_file_names_the_place(tmp_path, text, message):
    (path := tmp_path / "devices.yml").write_text(text)
    with pytest.raises(ConfigError) as error:
        convert(MODEL, device_file=path)
    assert str(path) in str(error.value)
    assert message in str(error.value)
