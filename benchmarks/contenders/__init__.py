"""Who is measured, and how each is set up.

A contender's `Runner(workload, x, y, **options)` builds the network from the shared first weights.
`fit(epochs, shuffle)` trains on and gives the last epoch's mean loss; `predict(x)` gives
probabilities as a NumPy array, and is not timed on sequences.

Two things are optional, and the fastest choice is kept: `set_threads(count)`, and `CHUNKS`, the
sizes to try as `predict(x, chunk)`.
"""

import os
from dataclasses import dataclass, field, replace
from importlib import import_module

SEQUENCES = ("recurrent", "gpt")


@dataclass(frozen=True)
class Contender:
    module: str
    options: dict = field(default_factory=dict)
    networks: tuple[str, ...] = ("dense", "conv", *SEQUENCES)
    environment: dict = field(default_factory=dict)
    pinned: bool = False  # to one core, from the start of its process

    def can_train(self, workload):
        return workload.kind in self.networks

    def build(self, workload, x, y):
        runner = import_module(f"{__name__}.{self.module}").Runner
        return runner(workload, x, y, **self.options)


# Makes glibc keep large blocks, instead of handing them back and faulting them in on every step.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}

CONTENDERS = {
    "potatolemon": Contender("sequential"),
    "accuracy": Contender("sequential", {"metrics": ["accuracy"]}),
    "jit": Contender("sequential", {"jit_compile": True}, ("dense",)),
    "scikit-learn": Contender("scikit_learn", {}, ("dense",)),
    "pytorch": Contender("pytorch"),
    "pytorch-tuned": Contender("pytorch", {"tuned": True}, ("conv", *SEQUENCES), KEEP_MEMORY),
    "keras": Contender("keras_on_jax"),
    "keras-tuned": Contender("keras_on_jax", {"steps_per_execution": 32}, ("dense", *SEQUENCES)),
    "jax": Contender("jax_scan", {}, ("dense",)),
}
DEFAULT_PEERS = ("scikit-learn", "pytorch", "keras")
ALL_PEERS = (*DEFAULT_PEERS, "pytorch-tuned", "keras-tuned", "jax")

# JAX has no setting for its threads, but counts the cores that its process may use. On a small
# network it is quicker with one, so whoever runs on it races again, pinned, but for convnets.
PINNED = {
    f"{name}, pinned": replace(
        CONTENDERS[name],
        pinned=True,
        networks=tuple(kind for kind in CONTENDERS[name].networks if kind != "conv"),
    )
    for name in ("keras", "keras-tuned", "jax")
    if hasattr(os, "sched_setaffinity")
}
ENTRANTS = CONTENDERS | PINNED
