"""Random programs give on vectors what CPython gives, or else fail their check."""

import ast
import ctypes
import random
from contextlib import suppress

import llvmlite.binding as llvm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import ir

from noma_emulator.vectors.bounds import SMALL as ANY_SMALL
from noma_emulator.vectors.bounds import Bounds
from noma_emulator.vectors.lanes import LANES
from noma_emulator.vectors.step import Fit, Step, build, fit_of

WORDS, SETTINGS = 5, (4, 3, -7, 100_000)
SMALL = range(-(2**30), 2**30)
NUMBERS = (0, 1, 1, 2, 3, 4, 5, 8, 31, -1, -2, -9, 1000, 32767, 2**29, 2**30 - 1, -(2**30))
OPERATORS = ("+", "-", "+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>", "<", "==", ">=", "!=")


class Writer:
    """Writes a random function of two rows and a number."""

    def __init__(self, dice, calls):
        self.dice, self.calls = dice, calls

    def value(self, depth=2):
        dice = self.dice
        if depth == 0 or dice.random() < 0.2:
            plain = ["a", "b", "n", "n", "c", "len(state)", f"settings[{dice.randrange(4)}]"]
            return dice.choice([*plain, f"state[{dice.randrange(WORDS)}]", *NUMBERS[::3]])
        x, y, z = (self.value(depth - 1) for _ in range(3))
        operator = dice.choice(OPERATORS)
        safe = {"<<": f"({y} & 3)", ">>": f"({y} & 31)", "//": f"({y} | 1)", "%": f"({y} | 1)"}
        right = dice.choice([y, dice.choice(NUMBERS), *[safe.get(operator, y)] * 6])
        others = [f"min({x}, {y})", f"max({x}, {y}, {z})", f"abs({x})", f"(not {x})", f"(-{x})"]
        others += [f"({x} if {y} else {z})", f"({x} and {y})", f"({x} or {y} or {z})", f"(~{x})"]
        others += [f"state[{x} % {WORDS}]", f"TABLE[{x} & 3]", f"(0 <= {x} < {y})", f"bool({x})"]
        others += [f"({x} > 1 and state[{x} % 3])", f"(({x} < {y}) * {z})"]
        others += [f"state[min(max({x}, 1), 3)]", f"state[{x} & 7]", f"(({x} >> 15) * {y})"]
        others += [f"(({x} & 1023) * {y})", f"({x} + {y} - {z} + {y})", f"({x} // {y})"]
        others += [f"inner(state, settings, {x})"] * 2 * self.calls
        return dice.choice([*others, *[f"({x} {operator} {right})"] * 12])

    def block(self, depth, in_loop=False):
        dice, value, lines = self.dice, self.value, []
        for _ in range(dice.randint(1, 3)):
            name, kind = dice.choice("aabbc"), dice.randrange(10 if depth else 5)
            exits = [f"return {value(1)}", *["break", "continue"] * 2 * in_loop]
            if kind < 2:
                lines += [f"{name} {dice.choice(['=', '=', '+=', '^=', '-=', '*='])} {value()}"]
            elif kind == 2:
                index = dice.choice([dice.randrange(WORDS), f"{value(1)} % {WORDS}", "n", "a & 3"])
                lines += [f"state[{index}] {dice.choice(['=', '-='])} {value()}"]
            elif kind == 3:
                lines += [f"a, b = b, {value(1)}"]
            elif kind == 4:
                lines += [f"if {value(1)}:", f" {dice.choice(exits)}"]
            elif kind < 7:
                lines += [f"if {value()}:", *self.block(depth - 1, in_loop)]
                lines += ["else:", *self.block(depth - 1, in_loop)] * dice.randrange(2)
            elif kind < 9:
                ranges = ["3", "settings[1]", f"{value(1)} & 3", f"{value(0)} & 7, 2, -2", "0"]
                lines += [f"for {name} in range({dice.choice(ranges)}):"]
                lines += self.block(depth - 1, True)
            else:
                lines += [f"left{depth} = {dice.choice([value(1), 2])} & 3", f"while left{depth}:"]
                lines += [f" left{depth} -= 1", *self.block(depth - 1, True)]
        return [f" {line}" for line in lines]

    def function(self, name):
        start = [" a = n", " b = state[1]", " c = 2" if self.dice.random() < 0.9 else " pass"]
        body = [*start, *self.block(2), f" c = {self.value()}", " return c"]
        return "\n".join([f"def {name}(state, settings, n):", *body, ""])


def functions_of(text, change=lambda tree: tree, **names):
    names |= {"TABLE": (7, -3, 0, 40_000)}
    exec(compile(ast.fix_missing_locations(change(ast.parse(text))), "made.py", "exec"), names)
    return names["outer"]


class Watched(ast.NodeTransformer):
    def visit_BinOp(self, node):
        return ast.Call(ast.Name("small", ast.Load()), [self.generic_visit(node)], [])

    visit_UnaryOp = visit_Call = visit_BinOp

    def visit_AugAssign(self, node):
        read = ast.parse(ast.unparse(node.target), mode="eval").body
        return self.visit(ast.Assign([node.target], ast.BinOp(read, node.op, node.value)))

    def visit_Subscript(self, node):
        self.generic_visit(node)
        node.slice = ast.Call(ast.Name("index", ast.Load()), [node.slice], [])
        return node


def small(value):
    assert isinstance(value, range) or value in SMALL
    return value


def index(value):
    assert value >= 0
    return value


def on_cpython(text, check, rows, numbers):
    function = functions_of(text, Watched().visit, small=check, index=index)
    pairs = [(list(row), n) for row, n in zip(rows, numbers, strict=True)]
    with suppress(ArithmeticError, AssertionError, IndexError, NameError, ValueError):
        answers = [function(row, SETTINGS, n) if n >= 0 else n for row, n in pairs]
        return [[small(word) for word in row] for row, _ in pairs], answers
    return None


def on_vectors(step, rows, numbers):
    module = ir.Module()
    function, _ = build(module, step)
    function.linkage = "external"
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine) as engine:
        engine.finalize_object()
        room = np.zeros((WORDS + 3) * LANES, np.int32)
        start = -room.ctypes.data % 64 // 4
        block = room[start : start + (WORDS + 2) * LANES].reshape(-1, LANES)
        block[:WORDS], block[-1] = np.transpose(rows), numbers
        words, pointer, word = np.array([*SETTINGS, 0], np.int32), ctypes.c_void_p, ctypes.c_int
        kind = ctypes.CFUNCTYPE(word, pointer, word, pointer, word, pointer)
        call = kind(engine.get_function_address(function.name))
        failed = call(block.ctypes.data, WORDS, words.ctypes.data, 4, block[-1].ctypes.data)
    return None if failed else (block[:WORDS].T.tolist(), block[-1].tolist())


def compare(seed):
    """Return whether the program kept a board's rules, and whether it ran on vectors."""
    dice = random.Random(seed)
    text = Writer(dice, False).function("inner") + Writer(dice, True).function("outer")
    known = [dice.choice([ANY_SMALL, Bounds(n, n), Bounds(n - 2, n + 3)]) for n in SETTINGS]
    step = Step(functions_of(text), {"made.py": text}, tuple(known), highest=5, checked=True)
    if not fit_of(step):
        return False, False
    pool = NUMBERS[: dice.choice([8, 12, 14, 17])]
    rows = [dice.choices(pool, k=WORDS) for _ in range(LANES)]
    numbers = dice.choices([-1, 0, 1, 2, 3, 4, 4 + (seed % 7 == 0)], k=LANES)
    found = on_vectors(step, rows, numbers)
    unchecked = on_vectors(step._replace(checked=False), rows, numbers) if found else None
    keeps_rules = on_cpython(text, small, rows, numbers) is not None
    assert found is None or found == unchecked == on_cpython(text, lambda v: v, rows, numbers), text
    return keeps_rules, keeps_rules and found is not None


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_vectors_give_cpythons_answers_or_fail(seed):
    compare(seed)


def test_a_check_seldom_fails_where_the_rules_are_kept():
    kept, ran = np.sum([compare(seed) for seed in range(40)], axis=0)
    assert ran >= 0.85 * kept > 10


@pytest.mark.parametrize(
    "line",
    ["n = 0.5", "n = n ** 2", "n = [1][0]", "settings[0] = 1", "n = sum((1, 2))", "outer(1)"],
)
def test_more_of_python_is_left_to_numba(line):
    text = f"def outer(state, settings, n):\n {line}\n"
    assert fit_of(Step(functions_of(text), {"made.py": text}, (), 1, True)) == Fit.NOTHING
