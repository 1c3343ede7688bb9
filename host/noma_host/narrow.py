"""A Numba pipeline that does a function's integer arithmetic in 32 bits, where Numba takes 64.

Built-in agents never leave a board's small integers, so this changes no result, and twice as many
devices fit in a vector register. Users' agents are not narrowed.
"""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_CAST_TO_THEIR_TARGET = {"binop", "inplace_binop", "unary", "call", "getitem"}


class _NarrowLower(Lower):  # type: ignore[misc]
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
        operands = [
            self.context.cast(self.builder, self.loadvar(name), self.typeof(name), types.int32)
            for name in (expression.lhs.name, expression.rhs.name)
        ]
        result = types.int32 if signature.return_type == types.int64 else signature.return_type
        operation = self.context.get_function(operator, result(types.int32, types.int32))
        value = operation(self.builder, operands)
        if getattr(value, "opname", None) in ("add", "sub", "mul") and not value.flags:
            value.flags.append("nsw")  # No overflow, which lets LLVM simplify addresses.
        return self.context.cast(self.builder, value, result, target)


class _NarrowLowering(NativeLowering):  # type: ignore[misc]
    _name = "noma_narrow_lowering"
    lowering_class = _NarrowLower


register_pass(mutates_CFG=True, analysis_only=False)(_NarrowLowering)


class NarrowCompiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_NarrowLowering if step is NativeLowering else step, text)
            for step, text in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


CODE = (_NarrowLower.init, _NarrowLower.lower_binop)
"""The roots of the code generation here, for the cache's key."""
