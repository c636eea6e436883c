"""Who is measured, and how each is set up.

A contender's `Runner(workload, x, y, **options)` builds the network from the shared first weights.
`fit(epochs, shuffle=True)` trains on and gives the last epoch's mean loss; `predict(x)` gives
probabilities as a NumPy array, and is not timed on sequences. If it has `CHUNKS`, each is tried as
`predict(x, chunk)`, and the fastest counts.
"""

from dataclasses import dataclass, field
from importlib import import_module

SEQUENCES = ("recurrent", "gpt")


@dataclass(frozen=True)
class Contender:
    module: str
    options: dict = field(default_factory=dict)
    networks: tuple[str, ...] = ("dense", "conv", *SEQUENCES)
    environment: dict = field(default_factory=dict)

    def build(self, workload, x, y, **options):
        runner = import_module(f"{__name__}.{self.module}").Runner
        return runner(workload, x, y, **self.options, **options)


# Makes glibc keep large blocks, instead of handing them back and faulting them in on every step.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}

CONTENDERS = {
    "potatolemon": Contender("sequential"),
    "jit": Contender("sequential", {"jit_compile": True}),
    "numpy": Contender("sequential", {"jit_compile": False}),
    "scikit-learn": Contender("scikit_learn", {}, ("dense",)),
    "pytorch": Contender("pytorch"),
    "pytorch-tuned": Contender("pytorch", {"tuned": True}, ("conv", *SEQUENCES), KEEP_MEMORY),
    "keras": Contender("keras_on_jax"),
    "keras-tuned": Contender("keras_on_jax", {"steps_per_execution": 32}, ("dense", *SEQUENCES)),
    "jax": Contender("jax_scan", {}, ("dense",)),
    "onnxruntime": Contender("onnx_runtime", {}, ("dense", "conv")),
}
OURS = ("potatolemon", "jit", "numpy")
PEERS = tuple(name for name in CONTENDERS if name not in OURS)
DEFAULT_PEERS = ("scikit-learn", "pytorch", "keras")
ON_JAX = ("keras", "keras-tuned", "jax")
