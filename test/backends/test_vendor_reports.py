"""The report parsers, on real output of Vitis HLS and Vivado."""

import json
import shutil

import pytest

from hls4ml_q.backends.vendor import hls_reports as vendor_hls
from hls4ml_q.backends.vendor import vivado_reports as vendor_vivado
from hls4ml_q.backends.vendor.findings import findings
from hls4ml_q.errors import ProjectError
from hls4ml_q.report import parse_vivado_report, print_vivado_report, read_vivado_report

TIMING = ["TargetClockPeriod", "EstimatedClockPeriod", "BestLatency", "WorstLatency", "IntervalMin", "IntervalMax"]
KINDS = ["BRAM_18K", "DSP", "FF", "LUT", "URAM"]
FORWARD = ("3.33 2.697 3817045 3817045 3612687 3612687", "997 12 3290 4704 0", "4032 9024 2607360 1303680 960")
VADD = ("3.33 2.431 undef undef undef undef", "2 0 1568 1722 0", "5376 12288 3456000 1728000 1280")
VERSAL = "1934 1968 1799680 899840 463"
HARNESS = ("3.03 2.892 undef undef undef undef", "57 94 55409 53593 2", VERSAL)
SLOW_LOOPS = {"loop6_loop7_loop8_loop9_loop10": "4", "loop11_loop12_loop13_loop14": "4"}

# Timing, resources, capacities and the loops that miss their II; "-" where the file has no such figure.
SYNTHESIS = {
    "hls-2022.2-sequential/multiplier_csynth.xml": (
        *("10.00 7.300 260 260 261 261", "0 192 18616 26638 0", "288 1248 234240 117120 64"),
        {},
    ),
    "hls-2023.2-dataflow/csynth.xml": (*FORWARD, SLOW_LOOPS),
    "hls-2023.2-dataflow/csynth.rpt": ("- - 3817045 3817045 3612687 3612687", FORWARD[1], "- - - - -", SLOW_LOOPS),
    "hls-2023.2-dataflow/forward_csynth.xml": (*FORWARD, {}),
    "hls-2023.2-dataflow/forward_csynth.rpt": (*FORWARD, {}),
    "hls-2023.2-undefined-latency/vadd_csynth.xml": (*VADD, {"VITIS_LOOP_10_1": "2"}),
    "hls-2023.2-undefined-latency/vadd_csynth.rpt": (*VADD, {"VITIS_LOOP_10_1": "2"}),
    "hls-2024.2-dataflow-undefined/harness_csynth.xml": (*HARNESS, {}),
    "hls-2024.2-dataflow-undefined/harness_csynth.rpt": (*HARNESS, {}),
    "hls-2024.2-dataflow-undefined/dense_relu_saturate_csynth.xml": (
        *("3.03 2.892 24 24 17 17", "0 47 4510 11978 0", VERSAL),
        {},
    ),
    "legacy-vivado-hls-2020.1/myproject_csynth.xml": (
        *("5.00 4.049 10 10 8 8", "0 73 7969 2532 0", "280 220 106400 53200 0"),
        {},
    ),
}
COSIM = {
    "hls-2022.2-sequential/multiplier_cosim.rpt": ("Pass", "321"),
    "hls-2023.2-dataflow/forward_cosim.rpt": ("Pass", "6626899"),
    "hls-2023.2-cosim-fail/kernel_3mm_cosim.rpt": ("Fail", "NA"),
    "hls-2023.2-cosim-fail/_cosim.rpt": ("Fail", "NA"),
}
SITES = ["TotLUTs", "LogicLUTs", "LUTRAMs", "SRLs", "FFs", "RAMB36s", "RAMB18s", "URAMs", "DSPs"]
# The sites, the share of LUTs that Vivado prints, and block RAM in halves of a tile.
UTILIZATION = {
    "vivado-2020.2-utilization/xc7z020_synth.rpt": ([297, 238, 0, 59, 534, 0, 0, 0, 4], 0.56, 0),
    "vivado-2020.2-utilization/xczu3eg_synth.rpt": ([300, 242, 0, 58, 373, 0, 0, 0, 4], 0.43, 0),
    "vivado-2020.2-utilization/xczu3eg_placed.rpt": ([282, 241, 0, 41, 373, 0, 0, 0, 4], 0.40, 0),
    "vivado-2024.2-utilization/xcvc1902_placed.rpt": ([49868, 43497, 2159, 4212, 94169, 135, 9, 3, 118], 5.54, 279),
}
DESIGN_SIZE = "hls-2023.2-dataflow/csynth_design_size.rpt"


@pytest.fixture
def reports(shared):
    return shared / "vendor-reports"


def test_no_sample_is_left_out(reports):
    found = {path.relative_to(reports).as_posix() for path in reports.glob("*/*") if path.name != "LICENSE"}
    assert found == {*SYNTHESIS, *COSIM, *UTILIZATION, DESIGN_SIZE}


@pytest.mark.parametrize("name", SYNTHESIS)
def test_synthesis(reports, name):
    report = vendor_hls.parse_synthesis(reports / name)
    groups = (TIMING, KINDS, [f"Available{kind}" for kind in KINDS])
    figures = [" ".join(report.get(key, "-") for key in keys) for keys in groups]
    assert (*figures, {miss["Loop"]: miss["II"] for miss in report["MissedII"]}) == SYNTHESIS[name]


@pytest.mark.parametrize("name", COSIM)
def test_cosimulation(reports, name):
    status, latency = COSIM[name]
    assert vendor_hls.parse_cosim(reports / name) == {
        **{"RTL": "Verilog", "Status": status},
        **dict.fromkeys(["LatencyMin", "LatencyAvg", "LatencyMax", "TotalCycles"], latency),
        **dict.fromkeys(["IntervalMin", "IntervalAvg", "IntervalMax"], "NA"),
    }


@pytest.mark.parametrize("name", UTILIZATION)
def test_utilization(reports, name):
    sites, share, halves = UTILIZATION[name]
    placed = vendor_vivado.parse_implementation(reports / name)
    assert ([placed[key] for key in SITES], placed["TotLUTs%"]) == (sites, share)
    assert set(placed) == {*SITES, *(f"{key}%" for key in SITES)}
    amounts = {"LUT": sites[0], "FF": sites[4], "BRAM_18K": halves, "URAM": sites[7], "DSP48E": sites[8]}
    assert vendor_vivado.parse_utilization(reports / name) == {key: str(value) for key, value in amounts.items()}


def test_design_size(reports):
    assert vendor_hls.parse_design_size(reports / DESIGN_SIZE) == {"Instructions": 502, "WarningAbove": 100000}


@pytest.mark.parametrize(
    ("row", "slacks"),
    [
        ("-0.842  -12.375  31  845  0.018  0.000", {"WNS": -0.842, "TNS": -12.375, "WHS": 0.018, "THS": 0}),
        ("NA  NA  NA  NA  NA  NA", {}),
    ],
)
def test_timing(tmp_path, row, slacks):
    heading = "WNS(ns)      TNS(ns)  TNS Failing Endpoints  TNS Total Endpoints      WHS(ns)      THS(ns)  "
    (path := tmp_path / "timing.rpt").write_text(f"| Design Timing Summary\n\n    {heading}\n    -----  ---\n  {row}\n")
    assert vendor_vivado.parse_timing(path) == slacks


@pytest.mark.parametrize(
    ("name", "parse"),
    [
        ("hls-2023.2-dataflow/csynth.xml", vendor_hls.parse_synthesis),
        ("hls-2023.2-dataflow/csynth.rpt", vendor_hls.parse_synthesis),
        ("hls-2023.2-dataflow/forward_csynth.rpt", vendor_hls.parse_synthesis),
        ("hls-2023.2-dataflow/forward_cosim.rpt", vendor_hls.parse_cosim),
        (DESIGN_SIZE, vendor_hls.parse_design_size),
        ("vivado-2020.2-utilization/xc7z020_synth.rpt", vendor_vivado.parse_utilization),
        ("vivado-2020.2-utilization/xc7z020_synth.rpt", vendor_vivado.parse_timing),
    ],
)
def test_a_report_that_is_cut_short_is_an_error(reports, tmp_path, name, parse):
    (path := tmp_path / (reports / name).name).write_bytes((reports / name).read_bytes()[:300])
    with pytest.raises(ProjectError, match="truncated"):
        parse(path)


def project(folder, backend="Vitis"):
    (folder / "hls4ml_config.yml").write_text(f"ProjectName: forward\nBackend: {backend}\n")
    (folder / "estimate.json").write_text(json.dumps({"LUT": 4321, "LatencyCycles": 999}))


def test_a_project_shows_missed_ii_and_timing_beside_its_estimate(reports, tmp_path, capsys):
    project(tmp_path)
    assert parse_vivado_report(tmp_path) is None
    for step in ("syn", "sim"):
        shutil.copytree(reports / "hls-2023.2-dataflow", tmp_path / "forward_prj/solution1" / step / "report")
    (tmp_path / "forward_prj/solution1/sim/report").chmod(0o755)
    shutil.copy(reports / "hls-2023.2-cosim-fail/_cosim.rpt", tmp_path / "forward_prj/solution1/sim/report")
    read_vivado_report(tmp_path)
    printed = " ".join(capsys.readouterr().out.split())
    for wanted in [
        "Co-simulation (Verilog): Pass",
        "Latency (cycles) 999 3817045 6626899",
        "LUT 4321 4704 1303680",
        "Missed II: loop loop11_loop12_loop13_loop14 of Loop_loop11_proc2 has II=4 (Memory Dependency, src/",
        "Missed timing in C synthesis: the clock period is estimated at 2.697 ns",
    ]:
        assert wanted in printed


def test_a_period_of_exactly_the_budget_is_no_miss(reports):
    for name in ("hls-2022.2-sequential/multiplier_csynth.xml", "hls-2023.2-undefined-latency/vadd_csynth.xml"):
        assert "timing" not in " ".join(findings({"CSynthesisReport": vendor_hls.parse_synthesis(reports / name)}))


@pytest.mark.parametrize(
    ("report", "finding"),
    [
        ({"CSynthesisReport": {"DSP": "221", "AvailableDSP": "220"}}, "221 DSP, and the part has 220"),
        ({"DesignSize": {"Instructions": 200, "WarningAbove": 100}}, "200 instructions"),
        ({"CosimReport": {"Status": "Fail"}}, "did not pass"),
        ({"TimingReport": {"WNS": 0.1, "WHS": -0.1}}, "hold slack is -0.1 ns"),
        ({"VivadoSynthTiming": {"WNS": -1.0, "WHS": -0.1}}, "setup slack is -1 ns"),
    ],
)
def test_findings(report, finding):
    [found] = findings(report)
    assert finding in found


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_there_is_no_report_before_a_build(tmp_path, backend, capsys):
    project(tmp_path, backend)
    print_vivado_report(parse_vivado_report(tmp_path))
    assert "no report yet" in capsys.readouterr().out


def test_a_folder_that_is_no_project(tmp_path):
    with pytest.raises(ProjectError, match="is not a project"):
        parse_vivado_report(tmp_path)
