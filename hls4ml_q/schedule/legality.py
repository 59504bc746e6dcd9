"""Which of a backend's offers a layer may take: those within the tools' limits that the user's settings allow."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from hls4ml_q.errors import ConfigError
from hls4ml_q.ir.layers import Embedding, Folding, Layer, MatVec, Reduce
from hls4ml_q.schedule.limits import Limits, codes_held
from hls4ml_q.schedule.offers import Catalog, Offer
from hls4ml_q.schedule.padding import Padding
from hls4ml_q.schedule.plumbing import Convert
from hls4ml_q.schedule.stages import Stage

log = logging.getLogger(__name__)

KNOBS = ("PE", "SIMD", "Pixels")
_MULTIPLIERS = {"dsp": ("dsp",), "lut": ("lut", "adders")}  # the implementations that each `Multiplier` allows

Setting = Callable[[str], Any]  # looks up one of a layer's keys


def has_weights(layer: Layer) -> bool:
    return layer.multipliers(Folding()) > 0


def oversized_converters(stages: Iterable[Stage], limits: Limits) -> list[Stage]:
    """Two legal widths can need a converter that is not."""
    converters = (stage for stage in stages if isinstance(stage.layer, Convert))
    return [stage for stage in converters if codes_held(stage.inputs[0].lanes, stage.outputs[0].lanes) > limits.lanes]


def wants_adder_graph(layer: Layer, setting: Setting, limits: Limits) -> bool:
    if setting("Strategy") != "distributed_arithmetic" or not isinstance(layer, MatVec):
        return False
    if not layer.is_one_matrix_at(layer.widest) or limits.passed_by(layer, layer.widest, adder_graph=True):
        log.warning(
            "Layer %r is grouped, loaded or too large for distributed_arithmetic, and uses multipliers.", layer.name
        )
        return False
    return True


def _listed(values: set[int]) -> str:
    return ", ".join(map(str, sorted(values)))


def _given(layer: Layer, setting: Setting, foldings: list[Folding]) -> list[Folding]:
    """Those with the PE, SIMD and Pixels that the user set."""
    for knob in KNOBS:
        if (value := setting(knob)) is None:
            continue
        legal = {getattr(folding, knob.lower()) for folding in foldings}
        if value not in legal:
            unused = "" if knob in layer.knobs else f" This layer is folded by {' and '.join(layer.knobs)} alone."
            earlier = [f"{other}={setting(other)}" for other in KNOBS[: KNOBS.index(knob)] if setting(other)]
            together = f" with {' and '.join(earlier)}" if earlier else ""
            raise ConfigError(
                f"layer {layer.name!r}: {knob}={value} is not legal{together}. Legal values: {_listed(legal)}.{unused}"
            )
        foldings = [folding for folding in foldings if getattr(folding, knob.lower()) == value]
    return foldings


def _reusing(layer: MatVec | Reduce, reuse: int, foldings: list[Folding], quiet: bool) -> list[Folding]:
    """Those that use each multiplier `reuse` times for a pixel, or as nearly as is legal."""
    assert layer.weights is not None
    factors = {folding: layer.weights.size // (folding.pe * folding.simd) for folding in foldings}
    nearest = min(set(factors.values()), key=lambda factor: (abs(math.log(factor / reuse)), factor))
    if nearest != reuse and not quiet:
        legal = _listed(set(factors.values()))
        log.warning(
            "Layer %r: ReuseFactor %d is not legal, so %d is used. Legal values: %s.", layer.name, reuse, nearest, legal
        )
    return [folding for folding in foldings if factors[folding] == nearest]


def _reads_little(layer: Layer, folding: Folding, max_weight_width: int | None) -> bool:
    if not (max_weight_width and isinstance(layer, MatVec | Reduce) and has_weights(layer)):
        return True
    return folding.simd == 1 or folding.simd * layer.weight_type.width <= max_weight_width


def allowed_foldings(layer: Layer, setting: Setting, limits: Limits, adder_graph: bool, pixels: int) -> list[Folding]:
    """PE and SIMD beat ReuseFactor, and both beat MaxWeightWidth. Only a setting gives more than `pixels`."""
    foldings = _given(layer, setting, list(layer.foldings() if setting("Pixels") else layer.foldings_up_to(pixels)))
    if adder_graph:
        return _as_adder_graph(layer, setting, limits, foldings)
    if not (within := [folding for folding in foldings if not limits.passed_by(layer, folding)]):
        _warn_of_size(layer, setting, limits, foldings[0])
        return foldings[:1]
    if isinstance(layer, MatVec | Reduce) and has_weights(layer) and (reuse := setting("ReuseFactor")):
        within = _reusing(layer, reuse, within, quiet=bool(setting("PE") or setting("SIMD")))
    return [folding for folding in within if _reads_little(layer, folding, setting("MaxWeightWidth"))] or within


def _as_adder_graph(layer: Layer, setting: Setting, limits: Limits, foldings: list[Folding]) -> list[Folding]:
    whole = [folding for folding in foldings if replace(folding, pixels=1) == layer.widest]
    if not whole or (setting("ReuseFactor") or 1) > 1:
        raise ConfigError(
            f"layer {layer.name!r}: distributed_arithmetic builds the whole matrix at once. "
            "Remove its PE, SIMD and ReuseFactor, or choose another Strategy."
        )
    return [folding for folding in whole if not limits.passed_by(layer, folding, True)] or whole[:1]


def _warn_of_size(layer: Layer, setting: Setting, limits: Limits, smallest: Folding) -> None:
    knobs = " or ".join(knob for knob in layer.knobs if setting(knob))
    advice = f"Lower its {knobs}" if knobs else "Make the layer smaller"
    need = limits.passed_by(layer, smallest)
    log.warning("Layer %r needs %s, which synthesis may refuse. %s.", layer.name, need, advice)


def allows(padding: Padding, setting: Setting, limits: Limits, adder_graph: bool) -> bool:
    """A padded layer does whole pixels, so a setting that folds it further rules it out."""
    layer, folding = padding.layer, padding.folding
    if any(setting(knob) not in (None, getattr(folding, knob.lower())) for knob in KNOBS):
        return False
    if has_weights(layer) and (setting("ReuseFactor") or 1) > 1:
        return False
    return _reads_little(layer, folding, setting("MaxWeightWidth")) and not limits.passed_by(
        layer, folding, adder_graph
    )


def chosen_offers(offers: Iterable[Offer], setting: Setting, adder_graph: bool) -> list[Offer]:
    """Those that the settings leave. A setting binds only a layer for which it names something on offer."""
    left = [offer for offer in offers if offer.implementation.multiplier == "adders" or not adder_graph]
    left = [offer for offer in left if not offer.obstacle] or left
    multipliers = _MULTIPLIERS.get(setting("Multiplier"), ())
    by_size = [offer for offer in left if offer.implementation.multiplier is None]
    return [offer for offer in left if offer.implementation.multiplier in multipliers] or by_size or left


def allowed_offers(
    layer: Layer,
    foldings: Iterable[Folding | Padding],
    setting: Setting,
    catalog: Catalog,
    adder_graph: bool,
    memories: Collection[str | None],
) -> list[Offer]:
    """What the search may choose from, for a layer between streams.

    Only a setting gives it a place for its weights that is none of `memories`.
    """
    memories = [setting("WeightMemory")] if setting("WeightMemory") else memories
    offers = []
    for way in foldings:
        folding, padding = (way.folding, way) if isinstance(way, Padding) else (way, None)
        offers += chosen_offers(catalog.offers(layer, folding, False, memories, padding), setting, adder_graph)
    offers = [offer for offer in offers if offer.implementation.memory in memories] or offers
    return chosen_offers(offers, setting, adder_graph)


def asks_for_folding(layer: Layer, setting: Setting, insisted: bool) -> bool:
    """Whether a setting needs the layer between streams. Where one circuit is `insisted` on, a Strategy does not."""
    full = layer.widest
    if setting("Pixels") or setting("FifoDepth"):
        return True
    if full not in _given(layer, setting, list(layer.foldings_up_to(1))):
        return True
    if isinstance(layer, Embedding):
        return bool(setting("WeightMemory") == "external")
    return has_weights(layer) and (
        (setting("Strategy") == "Resource" and not insisted)
        or setting("WeightMemory") not in (None, "lut")
        or not _reads_little(layer, full, setting("MaxWeightWidth"))
    )
