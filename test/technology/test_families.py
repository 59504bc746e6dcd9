"""Families are data: a device file alone adds one, and a part of no known family is not guessed at."""

import re
from pathlib import Path

import numpy as np
import pytest

import hls4ml_q
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.errors import ConfigError
from hls4ml_q.report.estimate import estimate_table
from hls4ml_q.technology.devices import Device, find_device

MODEL = Path(__file__).parents[2] / "example-models" / "digits_mlp.onnx"
# It has neither LUT RAM nor shift registers, and is synthesized as an iCE40.
MADE_UP = """
Families:
  pebble:
    Vendor: Nobody
    PartNames: ["peb*"]
    Lut: {Inputs: 4, MuxInputs: 2, TernaryAdders: false}
    Dsp: {WideBits: 16, NarrowBits: 16, Adds: false, LeastProductBits: 11,
          WorthwhileFactorBits: 4, WorthwhileProductBits: 11, WorthLuts: 150}
    BlockRam: {Name: RAM4K, Shapes: [[2, 2048], [4, 1024], [8, 512], [16, 256]],
               ByteBits: 1, Ports: 2, Pairs: false, RoundsDepth: false, WorthLuts: 64}
    LargeRam: {Name: SLAB, Shapes: [[16, 16384]],
               ByteBits: 4, Ports: 1, Pairs: false, RoundsDepth: false, WorthLuts: 900}
    Delays: {Lut: 1300, Net: 2500, Chain: 1200, Carry: 280, Dsp: 9000, Register: 2500, BlockRead: 3000}
    Attributes: {BlockRam: ram_style = "block", BlockRom: rom_style = "block", LargeRam: ram_style = "huge"}
    Synthesis:
      Command: synth_ice40 -dsp -spram
      Cells: {LUT: {SB_LUT4: 1}, FF: {"SB_DFF*": 1}, RAM4K: {"SB_RAM40*": 1},
              DSP: {SB_MAC16: 1}, SLAB: {"SB_SPRAM*": 1}}
      LogicCells: [SB_LUT4, SB_CARRY]
Parts:
  peb5: {LUT: 5000, FF: 5000, RAM4K: 30, DSP: 8, SLAB: 4}
"""


def convert(folder, devices=None, **keywords):
    if devices:
        (folder / "devices.yml").write_text(devices)
        keywords["device_file"] = folder / "devices.yml"
    config = {"Model": {"TargetFPS": 4000}}
    keywords = {"backend": "Verilog", "io_type": "io_stream", "clock_period": 40, "hls_config": config} | keywords
    return hls4ml_q.convert_from_onnx_model(MODEL, folder / "project", **keywords)


def test_a_file_alone_adds_a_family(tmp_path):
    model = convert(tmp_path, MADE_UP, part="PEB5-QFN48")
    estimate = model.estimate()
    assert estimate["Available"] == {"LUT": 5000, "FF": 5000, "RAM4K": 30, "DSP": 8, "SLAB": 4}
    assert estimate["Fits"] and estimate["RAM4K"] > 0 and "BRAM_18K" not in estimate
    assert "RAM4K" in estimate_table(estimate)

    model.write()
    (tmp_path / "devices.yml").unlink()
    rtl = "".join(path.read_text() for path in (tmp_path / "project" / "rtl").glob("*.sv"))
    assert not re.search(r"distributed|use_dsp|ultra\"|\.SHIFT\(1\)", rtl)
    linked = hls4ml_q.converters.link_existing_project(tmp_path / "project")
    counted = linked.build(csim=False, synth=True)["CSynthesisReport"]
    assert counted["Cells"]["SB_LUT4"] == counted["LUT"] > 0
    assert (counted["RAM4K"], counted["DSP"]) == (estimate["RAM4K"], estimate["DSP"])
    assert "RAM4K" in hls4ml_q.report.write_html_report(tmp_path / "project").read_text("utf-8")


@pytest.mark.parametrize(
    ("part", "family"),
    [
        ("xc7k325tffg900-2", "xc7"),
        ("XA7A35T", "xc7"),
        ("xcku040-ffva1156-2-e", "xcu"),
        ("xqrku060-cna1509", "xcu"),
        ("xcvu440", "xcu"),
        ("xcvu47p-fsvh2892-2-e", "xcup"),
        ("xcku5p-ffvb676-2-e", "xcup"),
        ("xcau15p", "xcup"),
        ("xazu5ev", "xcup"),
        ("xcu200-fsgd2104-2-e", "xcup"),
        ("LFE5U-45F-8BG554C", "ecp5"),
        ("lfe5um5g-85f", "ecp5"),
        ("ice40up5k", "ice40up"),
        ("5CEBA4F23C7", None),
        ("xcvc1902-vsva2197-2MP-e-S", None),
        ("xc6slx45", None),
    ],
)
def test_a_parts_name_tells_its_family(part, family):
    device = find_device(ProjectConfig({"Part": part}))
    assert (device.family.name if device.family_is_known else None) == family


def test_an_unknown_family_is_an_error_whose_advice_works(tmp_path):
    with pytest.raises(ConfigError, match="'xcvc1902' is of no family that hls4ml_q knows") as error:
        convert(tmp_path, part="xcvc1902")
    advice = re.search(r"'(Parts: .*\})'", str(error.value))[1]
    assert convert(tmp_path, advice, part="xcvc1902").estimate()["Fits"] is None
    assert convert(tmp_path, part="xcvc1902", backend="Vitis").estimate()["Fits"] is None


def test_work_that_was_stored_for_an_unknown_family_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr(Device, "check_family_is_known", lambda device: None)
        model = convert(tmp_path, part="5CEBA4F23C7")
    model.write()
    model.save(tmp_path / "saved.fml")
    stored = tmp_path / "project" / "hls4ml_config.yml"
    loaded = hls4ml_q.converters.load_saved_model(tmp_path / "saved.fml", tmp_path / "loaded")
    np.testing.assert_equal(loaded.estimate(), model.estimate())
    np.testing.assert_equal(hls4ml_q.convert_from_config(stored).estimate(), model.estimate())

    stored.write_text(stored.read_text().replace("5CEBA4F23C7", "10M50DAF484"))
    with pytest.raises(ConfigError, match="no family"):
        hls4ml_q.convert_from_config(stored)


def test_vitis_refuses_another_vendors_part(tmp_path):
    with pytest.raises(ConfigError, match="Vitis HLS builds only for AMD's parts"):
        convert(tmp_path, part="LFE5U-45F-8BG554C", backend="Vitis")


def test_a_family_inherits_what_it_leaves_out(tmp_path):
    devices = "Families: {wide: {Like: xc7, PartNames: [w*], Dsp: {WideBits: 30}, ShiftRegister: false}}"
    (tmp_path / "devices.yml").write_text(devices)
    wide, usual = (
        find_device(ProjectConfig({"Part": part, "DeviceFile": tmp_path / "devices.yml"})).family
        for part in ("w1", "xc7a35t")
    )
    assert (wide.dsp.wide_bits, wide.dsp.narrow_bits, wide.shift_register) == (30, 18, None)
    assert wide.delays == usual.delays and usual.dsp.wide_bits == 25 and usual.shift_register


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{Like: xc8}", "Families.f.Like: no family 'xc8' stands before it. Did you mean"),
        ("{Lut: {Inputs: 4}}", "Families.f.Lut lacks MuxInputs, TernaryAdders."),
        ("{Like: xc7, Lut: {Inputs: 1}}", "Families.f.Lut.Inputs: 1 must be 3 or more."),
        ("{Like: xc7, BlockRam: {Shapes: [18, 1024]}}", "each shape is a width and a depth"),
        ("{Like: xc7, BlockRam: {Name: DSP}}", "Give each its own name."),
        ("{Like: xc7, Synthesis: {Command: 'synth_ecp5; stat'}}", "Write one command of Yosys"),
        ("{Like: xc7, Attributes: {Dsp: 'a *) wire b; (* c'}}", "Families.f.Attributes.Dsp"),
    ],
)
def test_a_faulty_family_names_the_place(tmp_path, entry, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        convert(tmp_path, f"Families: {{f: {entry}}}")
