"""What the real-valued op graph and the integer layer graph have in common."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from hls4ml_q.ir.palette import Palette

V = TypeVar("V", bound=Any)  # a frozen dataclass whose `inputs` are of its own family
MAX_NAME_LENGTH = 120  # names become file names
SHORT_NAME_LENGTH = 64  # of a layer
_SHORTENED_LENGTH = 48  # which leaves room for suffixes
_ITEMS_SHOWN = 8


def topological(roots: Iterable[V]) -> list[V]:
    """Everything that `roots` depend on, each after its inputs. It keeps its own stack, as graphs can be deep."""
    order: dict[V, None] = {}
    for root in roots:
        stack = [root]
        while stack:
            if missing := [vertex for vertex in stack[-1].inputs if vertex not in order]:
                stack += reversed(missing)
            else:
                order[stack.pop()] = None
    return list(order)


def count_readers(vertices: Iterable[V]) -> Counter[V]:
    return Counter(source for vertex in vertices for source in vertex.inputs)


def with_inputs(vertex: V, inputs: Iterable[V]) -> V:
    """The vertex itself, if those are its inputs already."""
    sources = tuple(inputs)
    return vertex if sources == vertex.inputs else replace(vertex, inputs=sources)


def rewrite(vertices: list[V], rule: Callable[[V, Counter[V]], V | None]) -> dict[V, V]:
    """Map each vertex to its replacement. `rule` sees it with its inputs already replaced, and the reader counts."""
    readers = count_readers(vertices)
    new_readers: Counter[V] = Counter()
    replaced: dict[V, V] = {}
    for vertex in vertices:
        current = with_inputs(vertex, [replaced[source] for source in vertex.inputs])
        replaced[vertex] = rule(current, new_readers) or current
        new_readers[replaced[vertex]] += readers[vertex]
    return replaced


def listing(vertices: list[V], name: Callable[[V], str], result: Callable[[V], object]) -> str:
    """A line for each vertex: `name = Class(inputs, field=value) : result`. Arrays are given by their shape."""
    unique = Names().unique
    names = {vertex: unique(name(vertex)) for vertex in vertices}

    def line(vertex: V) -> str:
        own = (field for field in fields(vertex) if field.name not in ("name", "node", "role", "inputs", "shape"))
        values = {field.name: value for field in own if not _is_unset(value := getattr(vertex, field.name))}
        arguments = [*map(names.__getitem__, vertex.inputs), *(f"{key}={brief(x)}" for key, x in values.items())]
        return f"{names[vertex]} = {type(vertex).__name__}({', '.join(arguments)}) : {result(vertex)}"

    return "\n".join(map(line, vertices))


def _is_unset(value: object) -> bool:
    return value is None or value is False or (isinstance(value, tuple | dict) and not value)


def brief(value: Any) -> str:
    """A value on one line, whatever its size."""
    match value:
        case np.ndarray():
            return str(value.item()) if value.size == 1 else f"<{'x'.join(map(str, value.shape))}>"
        case Palette():
            return brief(value.entries[0]) + (f" and {len(value.entries) - 1} more" if value.entries[1:] else "")
        case dict():
            return "{" + ", ".join(f"{key}: {brief(item)}" for key, item in value.items()) + "}"
        case tuple() | list():
            return f"[{', '.join(map(brief, value))}]" if len(value) <= _ITEMS_SHOWN else f"<{len(value)}>"
        case Fraction() | float():
            return f"{float(value):.6g}"
        case _ if is_dataclass(value):
            return f"{type(value).__name__}({', '.join(brief(getattr(value, field.name)) for field in fields(value))})"
    return str(value)


def identifier(text: str) -> str:
    """ASCII letters, digits and single underscores; it may be empty or start with a digit."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"[^A-Za-z0-9]+", "_", plain)[-MAX_NAME_LENGTH:].strip("_")


def short_identifier(text: str, longest: int) -> str:
    """Of a long name, the first and the last words say most: where a node lies, and what it does."""
    if len(name := identifier(text)) <= longest:
        return name
    first = next(filter(identifier, text.split(";")))  # TensorFlow lists all the nodes that it fused into one
    words = identifier(first).split("_")
    while len(words) > 2 and len("_".join(words)) > _SHORTENED_LENGTH:
        del words[len(words) // 2]
    return "_".join(words)[:_SHORTENED_LENGTH].rstrip("_")


class Names:
    """Hands out names that differ even on file systems that ignore case."""

    def __init__(self, taken: Iterable[str] = (), longest: int = SHORT_NAME_LENGTH) -> None:
        self.longest = longest  # of a name that is made from an exporter's
        self._taken = {name.lower() for name in taken}
        self._suffixes: Counter[str] = Counter()

    def unique(self, wanted: str) -> str:
        name = wanted
        while name.lower() in self._taken:
            self._suffixes[wanted] += 1
            name = f"{wanted}_{self._suffixes[wanted]}"
        self._taken.add(name.lower())
        return name
