"""Makes a function for stages of a translated step."""

import ast
import linecache
from collections.abc import Mapping
from enum import IntEnum
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from noma_emulator.agents.source import parse
from noma_emulator.vectors.bounds import Bounds
from noma_emulator.vectors.lanes import LANES, VECTOR, WORD, Lanes, UntranslatableError
from noma_emulator.vectors.rows import Row
from noma_emulator.vectors.translate import Translator
from noma_host.jit.cache import remembered
from noma_host.jit.keys import digest_of_package, key_of

_WORDS = WORD.as_pointer()
_OWN_CODE = digest_of_package(__file__)


class Step(NamedTuple):
    """`function` is `(state, settings, number) -> number`.

    It runs in each lane whose number is not negative, and its answer takes that number's place.
    """

    function: Any
    texts: Mapping[str, str]
    """The sources that are in no file, by their names."""
    settings: tuple[Bounds, ...]
    """One whose bounds are equal is compiled in."""
    highest: int
    """The highest number that it is given."""
    checked: bool

    def tree_of(self, function: FunctionType) -> ast.FunctionDef:
        code = function.__code__
        text = self.texts.get(code.co_filename) or "".join(linecache.getlines(code.co_filename))
        if not (tree := _definitions(text).get((code.co_name, code.co_firstlineno))):
            raise UntranslatableError(f"{code.co_name} is no plain function")
        return tree


@cache
def _definitions(text: str) -> dict[tuple[str, int], ast.FunctionDef]:
    functions = (each for each in parse(text).body if isinstance(each, ast.FunctionDef))
    return {(each.name, each.lineno): each for each in functions}


def build(module: Any, step: Step) -> tuple[Any, bool]:
    """Add `(state, its words, settings, their words, numbers) -> failed` to an LLVM module.

    Return it, and the translator's `searches`.
    """
    kind = ir.FunctionType(WORD, [_WORDS, WORD, _WORDS, WORD, VECTOR.as_pointer()])
    built = ir.Function(module, kind, module.get_unique_name("step"))
    built.linkage = "internal"
    built.attributes.add("alwaysinline")
    state, words, settings, length, numbers = built.args
    for pointer in (state, settings, numbers):
        pointer.add_attribute("noalias")
    lanes = Lanes(ir.IRBuilder(built.append_basic_block()), step.checked)
    given = lanes.within(Bounds(0, step.highest), lanes.builder.load(numbers))
    lanes.mask = lanes.condition(lanes.test(given, ">="))
    rows = Row(state, words, True), Row(settings, length, False, step.settings)
    translator = Translator(lanes, step.tree_of)
    answer = translator.call(step.function, [*rows, given])
    if answer is not None:
        lanes.assign(numbers, answer, lanes.mask)
    lanes.finish()
    return built, translator.searches


class Fit(IntEnum):
    """What a step suits vectors for."""

    NOTHING = 0
    SHORT_TABLES = 1
    ANYTHING = 2


def fit_of(step: Step) -> Fit:
    def try_it() -> bytes:
        try:
            _, searches = build(ir.Module(), step)
        except (UntranslatableError, RecursionError):
            return bytes([Fit.NOTHING])
        return bytes([Fit.SHORT_TABLES if searches else Fit.ANYTHING])

    return Fit(*remembered(key_of(step, _OWN_CODE), try_it))


def on_vectors(step: Step) -> Any:
    """Return a compiled `(states, settings, numbers, block) -> failed`.

    `states` is [block, word, lane], and `numbers` has whole blocks. Both rows have a spare word.
    """
    inputs = step, _OWN_CODE  # The cache's key is made of a closure.

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        pairs = zip(signature.args[:3], operands, strict=False)
        states, settings, numbers = (context.make_array(k)(context, builder, v) for k, v in pairs)
        words, block = builder.extract_value(states.shape, 1), operands[3]
        first = builder.mul(block, block.type(LANES))
        arguments = [
            builder.gep(states.data, [builder.mul(first, words)]),
            builder.sub(builder.trunc(words, WORD), WORD(1)),
            settings.data,
            builder.sub(builder.trunc(builder.extract_value(settings.shape, 0), WORD), WORD(1)),
            builder.bitcast(builder.gep(numbers.data, [first]), VECTOR.as_pointer()),
        ]
        return builder.call(build(builder.module, inputs[0])[0], arguments)

    def signature(typing: Any, states: Any, settings: Any, numbers: Any, block: Any) -> Any:
        return types.int32(states, settings, numbers, types.intp), generate

    return intrinsic(signature)
