"""A Numba pipeline that raises where 64 bits would give another answer than Python.

How it works. Numba infers a type for each variable, and then "lowers" each statement to LLVM's
instructions. This pipeline is Numba's own but for that last step, where a subclass puts a test
before each operation on two integers. It does not say where: CPython takes that step again to find
the line.

Why. A user's agent is plain Python, and a silent overflow would be a wrong result.
"""

import operator as op
from typing import Any

from llvmlite.ir import DoubleType
from numba import types
from numba.core import cgutils

from noma_host.jit.hooks import internal

CompilerBase = internal("compiler.CompilerBase", "define_pipelines")
DefaultPassBuilder = internal("compiler.DefaultPassBuilder", "define_nopython_pipeline")
Lower = internal("lowering.Lower", "lower_binop", "loadvar", "typeof")
NativeLowering = internal("typed_passes.NativeLowering", "lowering_class")
register_pass = internal("compiler_machinery.register_pass")


class _CheckedLower(Lower):  # type: ignore[misc,valid-type]
    def lower_binop(self, target: Any, expression: Any, operator: Any) -> Any:
        if self.fndesc.calltypes[expression].return_type == types.int64:
            operands = [
                self.context.cast(self.builder, self.loadvar(name), self.typeof(name), types.int64)
                for name in (expression.lhs.name, expression.rhs.name)
            ]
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


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckedLowering(NativeLowering):  # type: ignore[misc,valid-type]
    _name, lowering_class = "noma_checked_lowering", _CheckedLower


class CheckedCompiler(CompilerBase):  # type: ignore[misc,valid-type]
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        ours = {NativeLowering: _CheckedLowering}
        pipeline.passes = [(ours.get(step, step), text) for step, text in pipeline.passes]
        pipeline.finalize()
        return [pipeline]
