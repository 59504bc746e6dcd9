"""The pragmas and options that Vitis HLS knows. It only warns of most others, which then do nothing."""

from clang.cindex import CursorKind, TypeKind

from .clang_tree import children, named, plain, stream_word
from .program import NUMBER_OPTIONS, violation

_ANY = None
_SPLITS = "complete cyclic block"
_STREAM_MODES = "axis ap_fifo"
_BLOCK_MODES = "ap_ctrl_hs ap_ctrl_chain ap_ctrl_none s_axilite"
_MODES = f"{_STREAM_MODES} {_BLOCK_MODES} ap_none ap_vld ap_ovld ap_ack ap_hs ap_memory bram m_axi"
_STORAGE = "fifo ram_1p ram_1wnr ram_2p ram_s2p ram_t2p rom_1p rom_2p rom_np"
_SPLIT = (_SPLITS, {"variable": _ANY, "type": _SPLITS, "factor": _ANY, "dim": _ANY}, "variable")

# The bare words, the options with their values, and the options that must be there.
_GRAMMAR = {
    "pipeline": ("rewind off", {"ii": _ANY, "style": "stp flp frp"}, ""),
    "unroll": ("skip_exit_check", {"factor": _ANY}, ""),
    "array_partition": _SPLIT,
    "array_reshape": _SPLIT,
    "aggregate": ("", {"variable": _ANY, "compact": "bit byte none auto"}, "variable"),
    "disaggregate": ("", {"variable": _ANY}, "variable"),
    "inline": ("off recursive", {}, ""),
    "dataflow": ("disable_start_propagation", {}, ""),
    "stream": ("", {"variable": _ANY, "depth": _ANY, "type": "fifo pipo shared unsync"}, "variable"),
    "interface": (_MODES, {"mode": _MODES, "port": _ANY, "register_mode": "forward reverse both off"}, "port"),
    "bind_storage": (
        "",
        {"variable": _ANY, "type": _STORAGE, "impl": "auto bram lutram uram srl", "latency": _ANY},
        "variable type",
    ),
    "bind_op": ("", {"variable": _ANY, "op": "mul add sub", "impl": "dsp fabric", "latency": _ANY}, "variable op"),
    "allocation": ("operation function", {"instances": _ANY, "limit": _ANY}, "instances limit"),
    "dependence": (
        "",
        {
            "variable": _ANY,
            "type": "inter intra",
            "dependent": "true false",
            "direction": "raw war waw",
            "distance": _ANY,
        },
        "variable",
    ),
    "expression_balance": ("off", {}, ""),
    "latency": ("", {"min": _ANY, "max": _ANY}, "max"),
    "loop_tripcount": ("", {"min": _ANY, "max": _ANY, "avg": _ANY}, "max"),
    "loop_flatten": ("off", {}, ""),
    "reset": ("off", {"variable": _ANY}, "variable"),
}
_AT_LEAST_ONE = NUMBER_OPTIONS - {"dim", "latency", "min", "max", "avg"}


def violations(program):
    for function in program:
        for pragma in function.pragmas:
            problems = list(_spelling(pragma)) or [*_combination(pragma), *_placement(pragma, function, program.top)]
            yield from (violation("pragma", pragma.block, f"{pragma.name}: {problem}") for problem in problems)


def choice(pragma, key):
    """An option whose value may also stand as a bare word."""
    bare = [word for word, value in pragma.options.items() if value is None]
    return (pragma.options.get(key) or next(iter(bare), "")).lower()


def dimensions(expression):
    """An array parameter has them only in its declaration."""
    declaration = named(expression)
    kind, sizes = plain((expression if declaration is None else declaration).type), []
    while kind.kind == TypeKind.CONSTANTARRAY:
        sizes.append(kind.element_count)
        kind = kind.element_type
    return sizes


def _spelling(pragma):
    if pragma.tool != "hls" or pragma.name not in _GRAMMAR:
        yield "Vitis has no such pragma"
        return
    words, options, required = _GRAMMAR[pragma.name]
    for key, value in pragma.options.items():
        if key not in (words.split() if value is None else options):
            yield f"it has no option {key}"
        elif value is not None and options[key] and value.lower() not in options[key].split():
            yield f"{key} cannot be {value}"
        elif key in _AT_LEAST_ONE and value < 1:
            yield f"{key} is {value}"
    yield from (f"it lacks {key}" for key in required.split() if key not in pragma.options)


def _combination(pragma):
    options = pragma.options
    if pragma.name == "pipeline" and "style" in options and {"off", "rewind"} & set(options):
        if "off" in options or options["style"] != "stp":
            yield "style excludes off and rewind"
    elif pragma.name in ("array_partition", "array_reshape"):
        if choice(pragma, "type") in ("cyclic", "block") and "factor" not in options:
            yield "it lacks factor"
        if len(dimensions(pragma.variables[0])) < max(options.get("dim", 1), 1):
            yield f"{options['variable']} has no such dimension"
    elif pragma.name == "allocation" and next(iter(options)) not in ("operation", "function"):
        yield "operation or function must come first"
    elif pragma.name == "bind_storage":
        storage, cells = options["type"].lower(), options.get("impl", "").lower()
        if (cells == "srl" and storage != "fifo") or (cells == "uram" and storage.startswith("rom")):
            yield f"{storage} cannot be built of {cells}"


def _placement(pragma, function, top):
    in_loop, beside = pragma.owner != function.cursor, function.pragmas_of(pragma.owner)
    if not any(pragma.block in children(block) for block in function.find(CursorKind.COMPOUND_STMT)):
        yield "it is outside the braces of a body"
    if pragma.name in ("unroll", "loop_tripcount", "loop_flatten") and not in_loop:
        yield "it is outside a loop"
    if pragma.name == "pipeline" and "pipeline" in beside:
        yield from (f"{other} in the same body undoes it" for other in ("dataflow", "inline") if other in beside)
    ports = [variable for variable in map(named, pragma.variables) if variable in top.parameters]
    if pragma.name == "bind_storage" and ports:
        yield "it is on an argument of the top"
    if pragma.name == "interface":
        yield from _interface_placement(pragma, function, ports)


def _interface_placement(pragma, function, ports):
    mode = choice(pragma, "mode")
    if len(ports) < len(pragma.variables):  # any function may choose its own control
        yield "it is not on an argument of the top"
    if pragma.options["port"] == "return" and mode not in _BLOCK_MODES.split():
        yield f"the block's control cannot be {mode}"
    split = [named(each.variables[0]) for each in function.pragmas if each.name.startswith("array_")]
    for port in ports:
        if stream_word(port.type) is not None and mode not in _STREAM_MODES.split():
            yield f"a stream cannot be {mode}"
        if mode == "ap_vld" and plain(port.type).kind == TypeKind.CONSTANTARRAY and port not in split:
            yield "ap_vld needs the array partitioned or reshaped"
