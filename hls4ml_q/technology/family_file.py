"""The section `Families` of a device file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from hls4ml_q.config import values
from hls4ml_q.errors import ConfigError, suggest
from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.family import Dsp, Family, Lut, LutRam, Ram, ShiftRegister, Synthesis

Entry = dict[str, Any]

_ATTRIBUTE = r'\w+( = "[\w, ]+")?'
_USUAL_WIRE_MARGIN = 15  # percent
_OPTIONAL_RECORDS = ("LutRam", "ShiftRegister", "LargeRam")


def amount(value: Any, where: str) -> int:
    """A whole number that may be 0."""
    return values.count(value, where) if values.number(value, where) else 0


def _at_least(least: int) -> values.Parser:
    def parse(value: Any, where: str) -> int:
        if (count := values.count(value, where)) < least:
            raise ConfigError(f"{where}: {value!r} must be {least} or more.")
        return count

    return parse


def _list_of(each: values.Parser) -> values.Parser:
    def parse(value: Any, where: str) -> tuple[Any, ...]:
        if not isinstance(value, list) or not value:
            raise ConfigError(f"{where}: expected a list such as [a, b], found {str(value)[:60]!r}.")
        return tuple(each(item, where) for item in value)

    return parse


def _shape(value: Any, where: str) -> tuple[int, ...]:
    if not isinstance(value, list) or len(value) != 2:
        raise ConfigError(f"{where}: each shape is a width and a depth, such as [18, 1024], not {value!r}.")
    return tuple(values.count(side, where) for side in value)


def _table_of(key: values.Parser, each: values.Parser) -> values.Parser:
    def parse(value: Any, where: str) -> dict[str, Any]:
        return {key(name, where): each(item, f"{where}.{name}") for name, item in values.mapping(value, where).items()}

    return parse


def _unless_false(record: values.Parser) -> values.Parser:
    """`false` takes away what a family would inherit."""
    return lambda value, where: False if value is False else record(value, where)


_name = values.matching(r"[A-Za-z]\w*", "Write a name of letters, digits and underscores.")
_pattern = values.matching(r"[\w*?\[\]-]+", "Write a name, in which *, ? and [a-z] stand for other characters.")
_attributes = values.matching(f"{_ATTRIBUTE}(, {_ATTRIBUTE})*", 'Write, for example, ram_style = "block".')
_RAM_KEYS = {
    "Name": _name,
    "Shapes": _list_of(_shape),
    **dict.fromkeys(["ByteBits", "Ports", "WorthLuts"], values.count),
    **dict.fromkeys(["Pairs", "RoundsDepth"], values.flag),
}
_RECORD_KEYS: dict[str, Mapping[str, values.Parser]] = {
    "Lut": {"Inputs": _at_least(3), "MuxInputs": _at_least(2), "TernaryAdders": values.flag, "LoneFlipFlops": amount},
    "Dsp": {
        **dict.fromkeys(["WideBits", "NarrowBits"], _at_least(2)),
        **dict.fromkeys(["LeastProductBits", "WorthwhileFactorBits", "WorthwhileProductBits"], values.count),
        **dict.fromkeys(["LeastFactorBits", "WorthLuts"], values.count),
        "Adds": values.flag,
    },
    "LutRam": {
        **dict.fromkeys(["Luts", "Depth", "Bits", "SinglePortBits", "Deepest"], values.count),
        "Splits": values.flag,
    },
    "ShiftRegister": dict.fromkeys(["Depth", "SliceDepth", "Deepest"], values.count),
    "BlockRam": _RAM_KEYS,
    "LargeRam": _RAM_KEYS,
    "Delays": {
        **dict.fromkeys(["Lut", "Chain", "Dsp", "Register", "BlockRead", "Cascade", "DspStage"], values.count),
        **dict.fromkeys(["Net", "Carry", "ShiftRead", "WireMargin", "UnrolledMargin"], amount),
    },
    "Attributes": dict.fromkeys(["LutRam", "BlockRam", "LargeRam", "LutRom", "BlockRom", "Dsp", "NoDsp"], _attributes),
    "Synthesis": {
        # Only a synthesis script with plain options, as Yosys could run any program that a stored file named.
        "Command": values.matching(r"synth_\w+( -?\w+)*", "Write one command of Yosys, such as synth_ice40 -dsp."),
        "LutCosts": values.matching(r"[\d:,]+", "Write the argument of abc -luts, such as 2:2,3,6:5."),
        "Cells": _table_of(_name, _table_of(_pattern, values.count)),
        "LogicCells": _list_of(_pattern),
        "CellDelays": values.matching(r"\+/\w+/\w+\.v", "Name a file of Yosys's own, such as +/xilinx/cells_sim.v."),
    },
}
_RECORDS = {key: values.section(keys) for key, keys in _RECORD_KEYS.items()}
_parse_entry = values.section(
    {
        "Like": _name,
        "Vendor": values.text,
        "PartNames": _list_of(_pattern),
        **_RECORDS,
        **{key: _unless_false(_RECORDS[key]) for key in _OPTIONAL_RECORDS},
    }
)
parse_families = _table_of(_name, _parse_entry)


def inherited(entry: Entry, earlier: Mapping[str, Entry], where: str) -> Entry:
    """With all that it leaves out taken from the family that it is `Like`, except for the names of the parts."""
    if "Like" not in entry:
        return entry
    if (base := earlier.get(entry["Like"].lower())) is None:
        raise ConfigError(
            f"{where}.Like: no family {entry['Like']!r} stands before it. {suggest(entry['Like'], earlier)}"
        )
    merged = {**base, "PartNames": (), **entry}
    for key in _RECORDS:
        if base.get(key) and entry.get(key):
            merged[key] = base[key] | entry[key]
    return merged


def make_family(name: str, entry: Entry, where: str) -> Family:
    def record(key: str, **given: Any) -> dict[str, Any]:
        found = given | {_field_name(field): value for field, value in entry.get(key, {}).items()}
        if missing := [field for field in _RECORD_KEYS[key] if _field_name(field) not in found]:
            raise ConfigError(f"{where}.{key} lacks {', '.join(missing)}. Give them, or name a similar family in Like.")
        return found

    lut, dsp_delay = Lut(**record("Lut", lone_flip_flops=0)), entry.get("Delays", {}).get("Dsp")
    usual_delays = {"cascade": dsp_delay, "dsp_stage": dsp_delay, "shift_read": 0}
    usual_delays |= {"wire_margin": _USUAL_WIRE_MARGIN, "unrolled_margin": 0}
    family = Family(
        name=name,
        vendor=entry.get("Vendor", "unknown"),
        part_names=tuple(pattern.lower() for pattern in entry.get("PartNames", ())),
        lut=lut,
        dsp=Dsp(**record("Dsp", least_factor_bits=0)),
        lut_ram=LutRam(**record("LutRam")) if entry.get("LutRam") else None,
        shift_register=ShiftRegister(**record("ShiftRegister")) if entry.get("ShiftRegister") else None,
        block_ram=Ram(**record("BlockRam")),
        large_ram=Ram(**record("LargeRam")) if entry.get("LargeRam") else None,
        delays=Delays(**record("Delays", lut_inputs=lut.inputs, **usual_delays)),
        attributes=entry.get("Attributes", {}),
        synthesis=Synthesis(**record("Synthesis", lut_costs=None, cell_delays=None)),
    )
    if len(set(map(values.fold, family.kinds))) < len(family.kinds):
        raise ConfigError(f"{where}: its resources are named {', '.join(family.kinds)}. Give each its own name.")
    if family.dsp.narrow_bits > family.dsp.wide_bits:
        raise ConfigError(f"{where}.Dsp: NarrowBits is more than WideBits. Swap them.")
    return family


def _field_name(key: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", key).lower()
