"""What users set: overrides, their precedence, and the messages that they get."""

import pytest
from schedules import convert, mlp, residual, schedule_of, stage, warnings

from hls4ml_q import ConfigError

MODEL = mlp(24, 12, 6)  # fc0 has 288 weights, and fc1 72
SLOW = 1e3


def folding(schedule, name):
    return stage(schedule, name).folding.pe, stage(schedule, name).folding.simd


def test_pe_and_simd_beat_reuse_factor_which_beats_the_target(caplog):
    schedule = schedule_of(MODEL, {"fc0": {"PE": 3, "SIMD": 8, "ReuseFactor": 2}}, ReuseFactor=4, TargetFPS=SLOW)
    assert folding(schedule, "fc0") == (3, 8)
    assert stage(schedule, "fc1").cycles == 4
    assert all("has no effect" in warning for warning in warnings(caplog))


def test_a_name_beats_a_type_which_beats_the_model():
    def reuse(**levels):
        schedule = schedule_of(MODEL, ReuseFactor=2, **levels)
        return [stage(schedule, name).cycles for name in ("fc0", "fc1")]

    types = {"Dense": {"ReuseFactor": 3}}
    assert reuse() == [2, 2]
    assert reuse(types=types) == [3, 3]
    assert reuse(types=types, layers={"fc0": {"ReuseFactor": 4}, "fc1": {"ReuseFactor": "auto"}}) == [4, 3]


def test_the_knob_that_is_not_set_follows_the_target_or_the_reuse_factor():
    assert folding(schedule_of(MODEL, {"fc0": {"PE": 4}}, TargetFPS=2e8 / 12), "fc0") == (4, 6)
    assert folding(schedule_of(MODEL, {"fc0": {"SIMD": 8, "ReuseFactor": 6}}), "fc0") == (6, 8)


def test_one_slow_layer_lets_the_others_shrink():
    schedule = schedule_of(MODEL, {"fc0": {"PE": 1, "SIMD": 4}})
    assert (schedule.interval, stage(schedule, "fc1").multipliers) == (72, 1)


@pytest.mark.parametrize("name", ["act0", "relu0"])
def test_a_fused_node_passes_its_setting_to_its_layer(name):
    schedule = schedule_of(MODEL, {name: {"PE": 6}}, TargetFPS=SLOW)
    assert folding(schedule, "act0") == (6, 1)


def test_layers_that_the_compiler_adds_can_be_folded_by_name():
    schedule = schedule_of(residual(), {"conv_window": {"SIMD": 6}, "x_fork": {"PE": 8}}, TargetFPS=SLOW)
    assert (folding(schedule, "conv_window"), folding(schedule, "x_fork")) == ((1, 6), (8, 1))


def test_an_added_layer_keeps_its_name_where_that_looks_like_an_alias():
    model = mlp(24, 12)
    model.graph.node[-1].output[0] = model.graph.output[0].name = "fc0_act"  # hls4ml's name for a part of fc0
    schedule = schedule_of(model, {"fc0_act": {"PE": 3}}, TargetFPS=SLOW)
    assert (folding(schedule, "fc0_act"), folding(schedule, "fc0")) == ((3, 1), (1, 1))


def test_max_weight_width_bounds_simd_unless_the_user_sets_more():
    assert folding(schedule_of(MODEL, MaxWeightWidth=16), "fc0") == (12, 4)
    assert folding(schedule_of(MODEL, MaxWeightWidth=1), "fc0") == (12, 1)
    assert folding(schedule_of(MODEL, {"fc0": {"SIMD": 12}}, MaxWeightWidth=16), "fc0")[1] == 12
    assert stage(schedule_of(MODEL, MaxWeightWidth=16, ReuseFactor=2), "fc0").cycles == 2


@pytest.mark.parametrize("io_type", ["io_parallel", "io_stream"])
@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"fc0": {"PE": 5}}, "layer 'fc0': PE=5 is not legal. Legal values: 1, 2, 3, 4, 6, 12."),
        ({"fc1": {"PE": 2, "SIMD": 8}}, "layer 'fc1': SIMD=8 is not legal with PE=2. Legal values: 1, 2, 3, 4, 6, 12."),
        (
            {"act0": {"SIMD": 2}},
            "layer 'act0': SIMD=2 is not legal. Legal values: 1. This layer is folded by PE alone.",
        ),
        ({"fc9": {"PE": 1}}, "HLSConfig.LayerName: no layer is called 'fc9'. Did you mean 'fc1'?"),
    ],
)
def test_an_illegal_setting_is_an_error_that_lists_the_legal_ones(layers, message, io_type):
    with pytest.raises(ConfigError) as error:
        convert(MODEL, layers, io_type=io_type)
    assert str(error.value) == message


def test_an_illegal_reuse_factor_becomes_the_nearest_legal_one(caplog):
    assert stage(schedule_of(MODEL, {"fc1": {"ReuseFactor": 5}}), "fc1").cycles == 6
    assert warnings(caplog) == [
        "Layer 'fc1': ReuseFactor 5 is not legal, so 6 is used. Legal values: 1, 2, 3, 4, 6, 8, 9, 12, 18, 24, 36, 72."
    ]


@pytest.mark.parametrize(
    ("keywords", "pipelined", "io_type"),
    [
        ({}, True, "io_parallel"),
        ({"ReuseFactor": 1, "Strategy": "Latency"}, True, "io_parallel"),
        ({"layers": {"fc0": {"PE": 12, "SIMD": 24}}}, True, "io_parallel"),
        ({"TargetFPS": SLOW, "PipelineStyle": "pipeline"}, True, "io_parallel"),
        ({"TargetFPS": SLOW}, False, "io_parallel"),
        ({"ReuseFactor": 2}, False, "io_parallel"),
        ({"Strategy": "Resource"}, False, "io_parallel"),
        ({"PipelineStyle": "dataflow"}, False, "io_parallel"),
        ({"io_type": "io_stream"}, False, "io_stream"),
    ],
)
def test_a_small_model_is_one_datapath_unless_a_setting_folds_it(keywords, pipelined, io_type, caplog):
    schedule = schedule_of(MODEL, **keywords)
    assert (schedule.pipelined, schedule.io_type) == (pipelined, io_type)
    assert not warnings(caplog)


@pytest.mark.parametrize(
    ("model", "keywords", "reason"),
    [
        (MODEL, {"io_type": "io_stream"}, "IOType is io_stream"),
        (MODEL, {"Strategy": "Resource"}, "the settings of layer 'fc0' fold it"),
        (mlp(128, 64), {}, "layer 'fc0' is too large to unroll"),
        (mlp(1024, 1, bits=8), {"axi_stream": True}, "a frame of the port 'x' has more than 4096 bits"),
    ],
)
def test_a_pipeline_that_cannot_be_built_says_why(model, keywords, reason, caplog):
    assert not schedule_of(model, PipelineStyle="pipeline", **keywords).pipelined
    assert warnings(caplog) == [f"PipelineStyle is pipeline, but the design is a dataflow, because {reason}."]


def test_distributed_arithmetic_builds_its_whole_matrix_whatever_the_target():
    schedule = schedule_of(MODEL, {"fc0": {"Strategy": "distributed_arithmetic"}}, TargetFPS=SLOW)
    assert [stage(schedule, name).implementation.multiplier == "adders" for name in ("fc0", "fc1")] == [True, False]
    assert (folding(schedule, "fc0"), folding(schedule, "fc1")) == ((12, 24), (1, 1))
    with pytest.raises(ConfigError, match="'fc0': distributed_arithmetic builds the whole matrix at once"):
        convert(MODEL, {"fc0": {"Strategy": "distributed_arithmetic", "PE": 2}})


def test_distributed_arithmetic_on_too_large_a_matrix_falls_back(caplog):
    schedule = schedule_of(mlp(512, 256), Strategy="distributed_arithmetic")
    assert stage(schedule, "fc0").implementation.multiplier != "adders"
    assert warnings(caplog) == [
        "Layer 'fc0' is grouped, loaded or too large for distributed_arithmetic, and uses multipliers."
    ]


def test_fifo_depth_is_kept_and_warned_of_if_too_small(caplog):
    deep = stage(schedule_of(residual(), {"add": {"FifoDepth": 500}}), "add")
    assert [link.depth for link in deep.inputs] == [500, 500]
    assert not warnings(caplog)
    bypass = stage(schedule_of(residual(), {"add": {"FifoDepth": 2}}), "add").inputs[0]
    assert bypass.depth == 2 < bypass.needed
    assert f"FifoDepth 2 before layer 'add' is less than the {bypass.needed} needed." in warnings(caplog)[0]


def test_the_axi_stream_is_the_boards_or_else_the_narrowest_that_keeps_up():
    def width(**keywords):
        return schedule_of(mlp(64, 4, bits=8), **keywords).interface.beat_bits

    assert width() is width(board="Pynq-Z1", axi_stream=False) is None
    assert [width(board=board) for board in ("Pynq-Z1", "ZCU104")] == [64, 128]
    assert width(board="Pynq-Z1", axi_width=256) == 256
    assert [width(axi_stream=True, io_type="io_stream", TargetFPS=2e8 / cycles) for cycles in (1, 4, 256)] == [
        512,
        128,
        32,
    ]


def test_an_axi_stream_narrower_than_a_value_is_refused():
    with pytest.raises(ConfigError, match="AxiWidth is 32, but a port's values take 64 bits"):
        convert(mlp(64, 4, bits=16), axi_width=32)


def test_a_folded_core_has_stream_ports_inside_an_axi_top():
    schedule = schedule_of(MODEL, {"x": {"PE": 8}}, io_type="io_parallel", axi_width=32)
    assert [stage.layer.kind for stage in schedule.stages[:2]] == ["unpack", "input"]
