"""Two Numba pipelines that change how a function does integer arithmetic.

How it works. Numba infers a type for each variable, and then "lowers" each statement to LLVM's
instructions. Both pipelines are Numba's own but for that last step, where a subclass steps in at
each operation on two integers.

- NarrowCompiler casts the operands to 32 bits, where Numba takes 64. It also retypes the
  variables, but for those that Numba stores to without a cast, such as a loop's counter.
- CheckedCompiler first tests whether 64 bits would give another answer than Python, and raises if
  so. It does not say where: CPython takes that step again to find the line.

Why. An agent is plain Python, and can't declare its types. Built-in agents never leave a board's
small integers, so 32 bits change no result, and twice as many devices fit in a vector register.
Of a user's agent we know no such thing, and a silent overflow would be a wrong result.
"""

import operator as op
from typing import Any

from llvmlite.ir import DoubleType
from numba import types
from numba.core import cgutils, ir

from noma_host.jit.hooks import internal

CompilerBase = internal("compiler.CompilerBase", "define_pipelines")
DefaultPassBuilder = internal("compiler.DefaultPassBuilder", "define_nopython_pipeline")
Lower = internal("lowering.Lower", "init", "lower_binop", "loadvar", "typeof")
NativeLowering = internal("typed_passes.NativeLowering", "lowering_class")
register_pass = internal("compiler_machinery.register_pass")

_CAST_TO_THEIR_TARGET = {"binop", "inplace_binop", "unary", "call", "getitem"}


def _operands(lower: Any, expression: Any, kind: Any) -> list[Any]:
    names = expression.lhs.name, expression.rhs.name
    return [
        lower.context.cast(lower.builder, lower.loadvar(n), lower.typeof(n), kind) for n in names
    ]


class _NarrowLower(Lower):  # type: ignore[misc,valid-type]
    def init(self) -> None:
        """Retype the variables that hold integers."""
        super().init()
        typemap = self.fndesc.typemap
        assignments = [each for b in self.blocks.values() for each in b.find_insts(ir.Assign)]
        wide = {
            each.target.name
            for each in assignments
            if isinstance(each.value, ir.Expr) and each.value.op not in _CAST_TO_THEIR_TARGET
        }
        for name in {each.target.name for each in assignments} - wide:
            if typemap[name] == types.int64:
                del typemap[name]
                typemap[name] = types.int32

    def lower_binop(self, target: Any, expression: Any, operator: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        if any(kind != types.int64 for kind in signature.args):
            return super().lower_binop(target, expression, operator)
        operands = _operands(self, expression, types.int32)
        result = types.int32 if signature.return_type == types.int64 else signature.return_type
        operation = self.context.get_function(operator, result(types.int32, types.int32))
        value = operation(self.builder, operands)
        if getattr(value, "opname", None) in ("add", "sub", "mul") and not value.flags:
            value.flags.append("nsw")  # No overflow, which lets LLVM simplify addresses.
        return self.context.cast(self.builder, value, result, target)


class _CheckedLower(Lower):  # type: ignore[misc,valid-type]
    def lower_binop(self, target: Any, expression: Any, operator: Any) -> Any:
        if self.fndesc.calltypes[expression].return_type == types.int64:
            operands = _operands(self, expression, types.int64)
            wrong = _goes_wrong(self.builder, _plain_operator(expression), *operands)
            with self.builder.if_then(wrong, likely=False):
                self.context.call_conv.return_user_exc(self.builder, OverflowError)
        return super().lower_binop(target, expression, operator)


def _plain_operator(expression: Any) -> Any:
    return expression.immutable_fn if expression.op == "inplace_binop" else expression.fn


def _goes_wrong(builder: Any, operator: Any, left: Any, right: Any) -> Any:
    if name := {op.add: "sadd", op.sub: "ssub", op.mul: "smul"}.get(operator):
        return builder.extract_value(getattr(builder, f"{name}_with_overflow")(left, right), 1)
    too_far = builder.icmp_unsigned(">", right, right.type(63))
    if operator is op.rshift:
        return too_far
    if operator is op.lshift:
        shift = builder.and_(right, right.type(63))
        back = builder.ashr(builder.shl(left, shift), shift)
        return builder.or_(too_far, builder.icmp_signed("!=", back, left))
    if operator is op.pow:
        real = DoubleType()
        power = builder.module.declare_intrinsic("llvm.pow", [real])
        size = builder.call(power, [builder.sitofp(each, real) for each in (left, right)])
        too_large = builder.fcmp_unordered(">=", builder.fmul(size, size), real(2.0**126))
        return builder.or_(too_large, builder.icmp_signed("<", right, right.type(0)))
    return cgutils.false_bit


def _compiler(lower: type) -> type:
    """Return Numba's pipeline with another lowering."""
    members = {"_name": f"noma{lower.__name__}", "lowering_class": lower}
    lowering = type(f"{lower.__name__}ing", (NativeLowering,), members)
    register_pass(mutates_CFG=True, analysis_only=False)(lowering)

    def define_pipelines(self: Any) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        steps = pipeline.passes
        pipeline.passes = [(lowering if s is NativeLowering else s, text) for s, text in steps]
        pipeline.finalize()
        return [pipeline]

    return type("Compiler", (CompilerBase,), {"define_pipelines": define_pipelines})


NarrowCompiler = _compiler(_NarrowLower)
CheckedCompiler = _compiler(_CheckedLower)
