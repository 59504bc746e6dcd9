"""The counts and the strides of an instruction's loops. A step that is never taken is left out, and widens no field."""

from __future__ import annotations

from hls4ml_q.engine.instructions import Run
from hls4ml_q.engine.layout import Layout, stream_lanes
from hls4ml_q.engine.operations import Network, Operation, Pass, Tensor


def _counter(count: int) -> int:
    """A counter runs down from this, and is at its last value when it is negative."""
    return count - 2


def of_rows(layout: Layout, task: Operation, each: Pass, steps: range, result_row_words: int) -> dict[str, int]:
    down, row_words = each.rows, layout.row_words(each.source)
    fields = {"rows": _counter(len(steps)), "tap_rows": _counter(down.kernel), "height": each.source.height}
    if len(steps) > 1:
        swept = (layout.columns(task, each) - 1) * each.columns.period
        fields |= {"y_stride": down.stride, "row_stride": down.stride * row_words}
        fields["row_jump"] = down.period * result_row_words - swept
    if down.kernel > 1:
        fields |= {"y_dilation": down.dilation, "row_dilation": down.dilation * row_words}
    return fields


def of_columns(layout: Layout, task: Operation, each: Pass, left_bands: int) -> dict[str, int]:
    across, width = each.columns, layout.widths[each.source]
    columns, slides = layout.swept_columns(task, each), layout.slides(task, each)
    fields = {"columns": _counter(columns), "tap_columns": _counter(1 if slides else across.kernel), "width": width}
    fields |= {"left": across.start + left_bands * width, "slides": slides}
    fields["skips_every_other"] = slides and across.stride == 2
    if layout.array.pixels > 1:
        lanes, rest = divmod(each.source.width, width)
        fields |= {
            "whole_lanes": (1 << lanes) - 1,
            "rest": rest,
            "broadcasts": across.count > 1 and not across.stride,
        }
    if columns > 1:
        fields |= {"x_stride": 1 if slides else across.stride, "column_jump": across.period}
    if across.kernel > 1:
        fields["x_dilation"] = across.dilation
    return fields


def of_operands(network: Network, each: Pass) -> dict[str, int]:
    """How the array takes what is stored: in how many turns, and what it does with the highest bit."""
    is_signed, is_whole = each.source.type.signed, network.turns(each) * network.operand_bits == network.data_bits
    return {
        "fill": each.fill - network.offset(each.source),
        "wide": network.turns(each) > 1,
        "flips": is_signed and is_whole == bool(each.matrix),
        "extends_sign": is_signed and bool(each.matrix),
    }


def of_group(layout: Layout, run: Run, group: int) -> dict[str, int]:
    groups = run.groups
    source = run.source + int(groups.first_word[group]) * layout.widths[run.of.source]
    return {
        "source": source,
        "words": _counter(int(groups.words[group])),
        "slices": _counter(int(groups.rows[group])),
    }


def of_copy(words: int) -> dict[str, int]:
    """Of words that follow each other."""
    return {"words": _counter(words), "word_jump": 1, "pixels": _counter(1), "total": _counter(1)}


def of_stream(layout: Layout, tensor: Tensor, pixels: int) -> dict[str, int]:
    """Through so many pixels from the start of a row. A tensor of one pixel gives that again and again."""
    width, words = layout.widths[tensor], layout.channels.words(tensor)
    last_word = (words - 1) * width
    fields = {"words": _counter(words), "columns": _counter(width), "pixels": _counter(tensor.width)}
    fields |= {"total": _counter(pixels), "word_jump": width, "column_jump": 1 - last_word}
    fields["lane_jump"] = 1 - width - last_word
    fields["row_jump"] = -last_word if tensor.shape[:2] == (1, 1) else width - (tensor.width - 1) % width
    return fields


def of_matrix(layout: Layout, run: Run, group: int, word: int) -> dict[str, int]:
    """For one word of a group's weights, which holds the same word of channels of several pixels."""
    matrix, simd = run.of.matrix, layout.array.simd
    assert matrix
    tensor, width, lanes = matrix.tensor, layout.widths[matrix.tensor], stream_lanes(matrix.tensor, simd)
    keys = stream_lanes(run.of.source if matrix.transposed else run.task.result, simd)
    first_key, channel_word = (word * keys, group) if matrix.transposed else (group * keys, word)
    row, column = tensor.place_of(matrix.first_pixel + min(first_key, matrix.pixels - 1))
    start = run.matrix["address"] + row * layout.row_words(tensor) + column % width
    return run.matrix | {
        "address": start + (matrix.first_channel // lanes + channel_word) * width,
        "lane": column // width,
        "first_columns": _counter(width - column % width),
        "first_pixels": _counter(tensor.width - column),
        "columns": _counter(width),
        "pixels": _counter(tensor.width),
        "lane_jump": 1 - width,
        "row_jump": layout.row_words(tensor) - (tensor.width - 1) % width,
        "keys": max(min(keys, matrix.pixels - first_key), 0) - 1,
        "lanes": (1 << lanes) - 1,
        "transposed": matrix.transposed,
        "is_signed": tensor.type.signed,
    }


def of_any_matrix(layout: Layout, run: Run) -> list[dict[str, int]]:
    """Two records between which all of a run's lie."""
    assert run.of.matrix
    first, tensor = of_matrix(layout, run, 0, 0), run.of.matrix.tensor
    lowest = {"address": run.matrix["address"], "lane": 0, "first_columns": -1, "first_pixels": -1, "keys": -1}
    highest = {"address": run.matrix["address"] + layout.size(tensor) - 1, "lane": layout.array.pixels - 1}
    highest |= {"first_columns": first["columns"], "first_pixels": first["pixels"], "keys": layout.array.simd - 1}
    return [first | lowest, first | highest]
