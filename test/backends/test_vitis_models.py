"""The firmware of every acceptance model, as Vitis would get it: C simulation and the synthesizability check."""

import pytest
from checks import ACCEPTANCE_MODELS, convert
from synthesizability import check
from vendor_tools import change_an_expected_value, hide_vendor_tools

from hls4ml_q import ToolError

every_model = pytest.mark.parametrize("path", ACCEPTANCE_MODELS, ids=lambda path: path.stem)


@every_model
def test_c_simulation_passes_and_fails_on_one_changed_value(path, tmp_path, monkeypatch):
    hide_vendor_tools(monkeypatch)
    model = convert(path, tmp_path)
    if sum(layer.operations for layer in model._design.graph.layers) < 500_000:
        monkeypatch.setenv("CXXFLAGS", "-O0")  # compiling takes longer than running
    frames = model.build(csim=True, synth=False)["CSimResults"]
    assert len(frames) > 1

    change_an_expected_value(tmp_path)
    monkeypatch.setenv("CXX", "true")  # the bench that is there reads the values anew
    place = f"frame {len(frames) - 1}, value {len(frames[0]) - 1}"
    with pytest.raises(ToolError, match=rf"(?s){place}: .* 1 output values differ"):
        model.build(csim=True, synth=False)


@every_model
@pytest.mark.parametrize(
    ("top", "keywords"),
    [("myproject", {"io_type": "io_parallel"}), ("myproject_axi", {"io_type": "io_stream", "board": "zcu104"})],
    ids=["array ports", "streams behind AXI"],
)
def test_the_firmware_is_synthesizable(path, top, keywords, tmp_path):
    convert(path, tmp_path, **keywords).write()
    assert check(tmp_path / "firmware", top) == []
