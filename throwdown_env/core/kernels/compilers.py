"""These compilers leave out work that Numba would repeat, which every user's first run would wait for.

Numba optimises each function twice, turns it into machine code, and does all of that again inside each of its callers.
Here a kernel is optimised once, after all its parts have been inlined.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from throwdown_env.support.progress import compiling

# These passes of Numba's are for what no kernel has: `with`, `raise`, inner functions, expressions on whole arrays,
# and `literal_unroll`. Inlining is left to LLVM.
_NEEDLESS_PASSES = {
    "WithLifting",
    "RewriteDynamicRaises",
    "InlineClosureLikes",
    "MakeFunctionToJitFunction",
    "NopythonRewrites",
    "FindLiterallyCalls",
    "LiteralUnroll",
    "InlineInlinables",
    "InlineOverloads",
}


class _KernelLibrary(JITCodeLibrary):
    """This holds the code of a kernel that Python calls."""

    def _optimize_functions(self, module: Any) -> None:
        """Leave each function to the passes over the whole module, which include these."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Leave out the first of Numba's two runs, which serves to prune reference counts. Kernels have none."""
        if numba.version_info.short < (0, 62):  # Its passes are set up otherwise.
            super()._optimize_final_module()
            return
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _PartLibrary(_KernelLibrary):
    """This holds the code of an inlined part. It is only ever linked into its callers."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        _set_linkage(self._shared_module, Linkage.linkonce_odr)  # So a caller may drop it, once it is inlined.
        _set_linkage(self._final_module, Linkage.available_externally)  # So no machine code is made of it.

    def _finalize_dynamic_globals(self) -> None:
        """Let it be cached, though it holds the unused addresses of its callees until a kernel is optimised."""


def _set_linkage(module: Any, linkage: Linkage) -> None:
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = linkage


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would search Numba's many new objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class KernelCompiler(Compiler):
    """This compiles a kernel that Python calls."""

    library_class = _KernelLibrary

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(kind, text) for kind, text in pipeline.passes if kind.__name__ not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        with compiling(function), _without_garbage_collection():
            return super().compile_extra(function)


class PartCompiler(KernelCompiler):
    """This compiles an inlined part of a kernel."""

    library_class = _PartLibrary
