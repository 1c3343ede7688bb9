"""Makes a function for stages of a translated step."""

import ast
import hashlib
import linecache
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from noma_emulator.agents.source import parse
from noma_emulator.vectors.lanes import LANES, VECTOR, WORD, Lanes, Row, UntranslatableError
from noma_emulator.vectors.translate import Translator

_WORDS = WORD.as_pointer()
_OWN_CODE = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
).digest()


class Step(NamedTuple):
    """`function` is `(state, settings, number) -> number`.

    It runs in each lane whose number is not negative, and its answer takes that number's place.
    """

    function: Any
    texts: Mapping[str, str]
    """The sources that are in no file, by their names."""
    head: tuple[int, ...]
    """The first settings, to be compiled in."""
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


def build(module: Any, step: Step) -> Any:
    """Add `(state, its words, settings, their words, numbers) -> failed` to an LLVM module."""
    kind = ir.FunctionType(WORD, [_WORDS, WORD, _WORDS, WORD, VECTOR.as_pointer()])
    built = ir.Function(module, kind, module.get_unique_name("step"))
    built.linkage = "internal"
    built.attributes.add("alwaysinline")
    state, words, settings, length, numbers = built.args
    for pointer in (state, settings, numbers):
        pointer.add_attribute("noalias")
    lanes = Lanes(ir.IRBuilder(built.append_basic_block()), step.checked)
    given = lanes.builder.load(numbers)
    lanes.mask = lanes.mask_of(lanes.test(given, ">="))
    rows = Row(state, words, True), Row(settings, length, False, step.head)
    answer = Translator(lanes, step.tree_of).call(step.function, [*rows, given])
    if answer is not None:
        lanes.assign(numbers, answer)
    lanes.finish()
    return built


def translates(step: Step) -> bool:
    try:
        build(ir.Module(), step)
    except (UntranslatableError, RecursionError):
        return False
    return True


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
        return builder.call(build(builder.module, inputs[0]), arguments)

    def signature(typing: Any, states: Any, settings: Any, numbers: Any, block: Any) -> Any:
        return types.int32(states, settings, numbers, types.intp), generate

    return intrinsic(signature)
