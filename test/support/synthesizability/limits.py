"""The sizes at which Vitis HLS stops. The figures are stated here anew, so that they check the planner's."""

import functools
import math
import re

from clang.cindex import CursorKind, TypeKind

from .clang_tree import element, is_within, stream_word
from .language import trips
from .pragmas import choice, dimensions
from .program import violation

INTEGER_BITS, WORD_BITS, PARTITION, UNROLL = 1024, 4096, 1024, 4096
_NUMBER = re.compile(r"(?:const )?nnet::cpu::(?:integer|fixed)<(\d+)")


def _wide_variables(function):
    for variable in function.find(CursorKind.VAR_DECL, CursorKind.PARM_DECL):
        widths = map(int, _NUMBER.findall(variable.type.get_canonical().spelling))
        if (width := max(widths, default=0)) > INTEGER_BITS:
            yield violation("word width", variable, f"{variable.spelling} has integers of {width} bits")
        if (word := stream_word(variable.type)) is not None and _bits(word) > WORD_BITS:
            yield violation("word width", variable, f"{variable.spelling} has words of {_bits(word)} bits")


def violations(program):
    nest = _nest_counter()
    for function in program:
        yield from _wide_variables(function)
        for pragma in function.pragmas:
            if (width := _joined_bits(pragma)) > WORD_BITS:
                yield violation("word width", pragma.block, f"{pragma.name} makes words of {width} bits")
            if pragma.name == "array_partition" and (parts := _parts(pragma)) > PARTITION:
                yield violation("partition", pragma.block, f"{pragma.options['variable']} has {parts} parts")
            if pragma.name in ("pipeline", "unroll") and "off" not in pragma.options:
                copies = nest(function, pragma.owner)
                if pragma.name == "unroll" and pragma.owner != function.cursor:
                    copies *= pragma.options.get("factor") or trips(function, pragma.owner) or 1
                if copies > UNROLL:
                    yield violation("unroll", pragma.block, f"{function.name} is unrolled {copies} times")


def _bits(kind):
    kind = kind.get_canonical()
    if kind.kind == TypeKind.CONSTANTARRAY:
        return kind.element_count * _bits(kind.element_type)
    if number := _NUMBER.match(kind.spelling):
        return int(number[1])
    if kind.kind == TypeKind.RECORD:
        return sum(_bits(member.type) for member in kind.get_fields())
    return 1 if kind.kind == TypeKind.BOOL else 8 * kind.get_size()


def _parts(pragma):
    if choice(pragma, "type") in ("cyclic", "block"):
        return pragma.options.get("factor", 1)
    sizes, dimension = dimensions(pragma.variables[0]), pragma.options.get("dim", 1)
    return math.prod(sizes[dimension - 1 : dimension] if dimension else sizes)


def _joined_bits(pragma):
    if pragma.name not in ("aggregate", "array_reshape") or not pragma.variables:
        return 0
    kind = pragma.variables[0].type
    if stream_word(kind) is not None:
        return 0  # its words are checked where it is declared
    return _bits(element(kind)) * (_parts(pragma) if pragma.name == "array_reshape" else 1)


def _nest_counter():
    """Counts the most copies of one statement that unrolling everything within a loop or a function makes."""
    entered = set()

    @functools.cache
    def whole(function):
        if function in entered:
            return 1  # recursion, which has a rule of its own
        entered.add(function)
        return nest(function, function.cursor)

    def nest(function, owner):
        def repeats(node):
            around = [loop for loop in function.loops_around(node) if is_within(loop, owner) and loop != owner]
            return math.prod(trips(function, loop) or 1 for loop in around)

        inner = [(loop, trips(function, loop) or 1) for loop in function.loops if loop != owner]
        inner += [(call, whole(callee)) for call, callee in function.calls]
        return max((repeats(node) * count for node, count in inner if is_within(node, owner)), default=1)

    return nest
