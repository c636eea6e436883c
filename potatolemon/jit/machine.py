"""From LLVM's text to machine code for this processor. Nothing is read from disk or kept there."""

import ctypes
import functools
import importlib
import sys
import threading
from collections.abc import Iterable
from typing import Any

from llvmlite import binding

from potatolemon.jit.code import Kernel

_ENABLED = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
# Whoever keeps NumPy off AVX-512, with NPY_DISABLE_CPU_FEATURES, means to keep us off it too.
AVX512 = bool(_ENABLED.get("AVX512_SKX") and _ENABLED.get("X86_V4", True))
VECTOR_BYTES = 64 if AVX512 else 32  # on Arm, LLVM uses two registers for each vector
C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)

_ATTRIBUTES = f'attributes #0 = {{ nounwind "prefer-vector-width"="{8 * VECTOR_BYTES}" }}'
_addresses: dict[Kernel, int] = {}
_lock = threading.Lock()


@functools.cache
def _engine() -> tuple[Any, Any]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features()
    if "avx512f" in features and not AVX512:
        features = type(features)({k: on and "avx512" not in k for k, on in features.items()})
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(
        binding.get_host_cpu_name(), features.flatten(), opt=1, jit=True
    )
    return machine, binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


def addresses(kernels: Iterable[Kernel]) -> dict[Kernel, int]:
    """Return where each kernel's machine code is. The new ones are compiled as one module."""
    with _lock:
        fresh = [kernel for kernel in dict.fromkeys(kernels) if kernel not in _addresses]
        if fresh:
            names = [f"kernel{len(_addresses) + i}" for i in range(len(fresh))]
            codes = [kernel.write() for kernel in fresh]
            declarations = sorted({line for code in codes for line in code.declarations})
            functions = [code.text(name) for code, name in zip(codes, names)]
            engine = _compile("\n".join([*declarations, *functions, _ATTRIBUTES]))
            _addresses.update(zip(fresh, map(engine.get_function_address, names)))
    return _addresses


def _compile(text: str) -> Any:
    machine, engine = _engine()
    module = binding.parse_assembly(text)
    module.verify()
    # Our text is in vectors already. Of LLVM's slow optimizer we need only the quick first steps,
    # which move variables into registers and drop empty blocks.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    engine.add_module(module)
    engine.finalize_object()
    return engine


def c_function(name: str, library: Any = C_LIBRARY) -> str:
    """Return a pointer to a function of the C library, as LLVM spells it."""
    return f"inttoptr (i64 {ctypes.cast(getattr(library, name), ctypes.c_void_p).value} to ptr)"
