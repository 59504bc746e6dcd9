"""Warns of each setting that a finished design does not follow, so that none is ignored in silence."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from hls4ml_q.backends.base import Design
from hls4ml_q.config.project import DEFAULTS
from hls4ml_q.config.settings import Given

log = logging.getLogger(__name__)

_NAMES_SHOWN = 4
# What hls4ml writes into every configuration that it generates.
_PREFILLED = {
    ("Model", "ReuseFactor", 1),
    ("Model", "Strategy", "Latency"),
    ("Model", "Precision.default", "fixed<16,6,TRN,SAT>"),
}
# Generators and scripts set these on every layer, and mean the layers that can follow them.
_SET_ON_ALL = ("ReuseFactor", "Strategy", "Trace")


def warn_of_unused_settings(design: Design) -> None:
    for place, reason in (*_top_level(design), *_hls_config(design)):
        log.warning("%s has no effect: %s.", place, reason)


def _top_level(design: Design) -> Iterator[tuple[str, str]]:
    keys, has_axi = design.config.config, bool(design.interface.beat_bits)
    if keys.get("AxiStream") is False and has_axi:
        yield "AxiStream", f"the {keys['Backend']} backend always has an AXI4-Stream top, with its core inside"
    if "AxiWidth" in keys and not has_axi:
        yield "AxiWidth", "the design has no AXI top"
    if keys["Backend"] != "Vitis" and keys["ClockUncertainty"] != DEFAULTS["ClockUncertainty"]:
        yield "ClockUncertainty", "only Vitis HLS keeps such a margin. Shorten ClockPeriod instead"
    if any(map(int, keys["Version"].split(".")[2:])):
        yield "The third number of Version", "an IP in Vivado's catalog has two"


def _verdict(design: Design, given: Given) -> str | None:
    """Why it is not followed, if it is not. The planner has judged its own settings."""
    if given.key.startswith("Engine") and not design.schedule.engine:
        return "the design has no engine. PipelineStyle: engine asks for one"
    if given in design.schedule.verdicts:
        return design.schedule.verdicts[given]
    if given in design.settings.usage.applied:
        return None
    role = given.key.removeprefix("Precision.")
    if role == given.key:
        return (
            None if given.level == "Model" else "it applies to no layer that is built, or another setting overrides it"
        )
    if given.level == "Model":
        return "no unquantized tensor is left for it. To cast a quantized one, set Precision on its layer"
    tensor = "a tensor" if role == "default" else f"such a {role}"
    return f"it names no ONNX node with {tensor} to cast, or another setting overrides it"


def _hls_config(design: Design) -> Iterator[tuple[str, str]]:
    verdicts = {given: _verdict(design, given) for given in design.settings.given}
    meant_for_others = [(each.key, each.value) for each, why in verdicts.items() if not why and each.key in _SET_ON_ALL]
    unused = defaultdict(list)
    for given, why in verdicts.items():
        is_idle = given.value is False or _is_prefilled(given, design.settings.model)
        if why and not is_idle and (given.key, given.value) not in meant_for_others:
            unused[given.level, given.key].append(given)
    for (level, key), same in unused.items():
        names = ", ".join(given.owner for given in same[:_NAMES_SHOWN])
        more = f" and {len(same) - _NAMES_SHOWN} more" if same[_NAMES_SHOWN:] else ""
        place = same[0].place if level == "Model" else f"HLSConfig.{level}: {key} of {names}{more}"
        yield place, str(verdicts[same[0]])


def _is_prefilled(given: Given, model: Mapping[str, Any]) -> bool:
    if given.level != "Model" and given.key in _SET_ON_ALL:
        return bool(given.value == model.get(given.key))
    return any((given.level, given.key, given.value) == each for each in _PREFILLED)
