"""Packed tables: what Python writes is what C++ reads, in synthesis and in C simulation."""

import re
import subprocess

import numpy as np
import pytest
from checks import convert
from graphs import Graph

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.packing import Packing
from hls4ml_q.ir.types import IntType
from hls4ml_q.system.templating import package_folder, render
from hls4ml_q.system.tools import find_compiler

# Bits, sign, and the sizes of (address, bank, address, field): shared words, straddled pieces and cut rows.
SHAPES = [
    (1, False, (3, 1, 3001, 1)),
    (3, True, (1, 2, 8193, 3)),
    (4, True, (5, 1, 3, 2)),
    (7, False, (1, 3, 2, 19)),
    (13, True, (2, 1, 1, 701)),
    (32, True, (1, 1, 4097, 1)),
    (63, True, (1, 1, 2, 3)),
    (64, False, (2, 1, 1, 2)),
    (64, True, (1, 1, 3, 1)),
    (65, True, (1, 2, 1, 3)),
    (127, True, (3, 1, 1, 35)),
]
INDICES = ("a", "b", "c", "d")
PRINT = """
template <class T> void show(T code) {
    for (int bit = 0; bit < 128; bit += 16)
        std::printf("%d ", int((ap_int<127>(code) >> nnet::min(bit, 126)) & 0xffff));
    std::puts("");
}
"""


def random_table(number, bits, signed, shape):
    rng, codes = np.random.default_rng(number), IntType.of_width(bits, signed)
    drawn = [codes.low + int.from_bytes(rng.bytes(16), "little") % 2**bits for _ in range(np.prod(shape) - 2)]
    values = np.array([codes.low, *drawn, codes.high], codes.dtype).reshape(shape)
    return Accessor("weight", values, indices=INDICES, banks=("b",), fields=("d",), stem=f"t{number}")


@pytest.mark.parametrize("mode", ["__SYNTHESIS__", "SIMULATION"])
def test_every_code_reads_back(mode, tmp_path):
    tables = [random_table(number, *shape) for number, shape in enumerate(SHAPES)]
    assert {table.packing.rows for table in tables} >= {1, 2, 4} and any(table.packing.slices > 1 for table in tables)
    (tmp_path / "weights").mkdir()
    statements = ['if (nnet::load_weights("weights")) return 1;'] if mode == "SIMULATION" else []
    for table in tables:
        (tmp_path / "weights" / table.file).write_bytes(table.text())
        loops = "".join(f"for (int {i} = 0; {i} < {size}; ++{i}) " for i, size in zip(INDICES, table.values.shape))
        statements.append(f"{loops} show({table.expression});")
    header = render("cpp/firmware/weights.h.j2", name="test", tables=tables)
    prelude = "#include <cstdio>\nnamespace nnet { const char *load_weights(const char *); }\n"
    (tmp_path / "read.cpp").write_text(f"{prelude}{header}{PRINT}int main() {{ {''.join(statements)} }}")
    library = package_folder("nnet_utils")
    flags = ["-std=c++14", f"-D{mode}", f"-I{library.parent}", f"-I{library}/cpu", "-fsanitize=undefined"]
    subprocess.run([*find_compiler(), *flags, "read.cpp"], cwd=tmp_path, check=True)
    run = subprocess.run(["./a.out"], cwd=tmp_path, capture_output=True, text=True, check=True)
    read = [sum(int(part) << 16 * n for n, part in enumerate(line.split())) for line in run.stdout.splitlines()]
    assert run.stderr == ""
    assert read == [int(code) % 2**128 for table in tables for code in table.values.ravel()]


@pytest.mark.parametrize("bits", [1, 3, 4, 8])
@pytest.mark.parametrize("fields", [1, 5, 9, 64, 4000])
def test_a_million_weights_fill_half_of_each_literal_at_any_folding(bits, fields):
    packing = Packing(bits, 1, 1_000_000 // fields, fields)
    assert np.prod(packing.shape) <= 1_000_000 * bits / 32
    assert packing.word_bits <= 4096


@pytest.mark.parametrize(("bits", "cells"), [(4, "luts"), (8, "dsps")])
def test_products_and_memories_are_bound_to_what_the_estimate_counts(bits, cells, tmp_path):
    g = Graph()
    onnx = g.model(g.dense(g.quant(g.input(512), bits=bits), 16, bits=bits, name="dense"))
    settings = {"PE": 4, "SIMD": 1, "Multiplier": cells.removesuffix("s")}
    model = convert(onnx, tmp_path, {"LayerName": {"dense": settings}}, io_type="io_stream")
    model.write()
    (layer,) = (row for row in model.estimate()["Layers"] if row["Name"] == "dense")
    config = re.search(r"(?s)struct dense_config.*?\n};", (tmp_path / "firmware/parameters.h").read_text())[0]
    assert f"typedef nnet::in_{cells} products;" in config
    assert layer["DSP"] == (2 if cells == "dsps" else 0)
    # 2048 words of four weights, and the 512 inputs that later groups replay.
    assert "variable=dense_weight_table type=rom_1p impl=bram" in config
    assert f"typedef nnet::in_{'blocks' if bits == 8 else 'luts'} kept;" in config
    assert layer["BRAM_18K"] == (4 + 1 if bits == 8 else 2)
    core = (tmp_path / "firmware/myproject.cpp").read_text()
    assert re.findall(r"stream variable=(\w+)", core) == re.findall(r"variable=(\w+) type=fifo impl=", core) != []
