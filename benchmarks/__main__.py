"""Measure potatolemon beside its peers and print the results as Markdown.

Needs the `bench` extra and a quiet machine. A missed target is reported; the exit status is 1 only
if a contender failed, or if the losses disagree, since the times are then not comparable.
"""

import argparse
import platform
import sys
import time

from benchmarks import cold, growth, report, steady
from benchmarks.contenders import CONTENDERS
from benchmarks.measure import Entrant, hold_to_avx2
from benchmarks.workloads import MORE_CONVNETS, WORKLOADS

SECTIONS = {
    "train": steady.train,
    "predict": steady.predict,
    "compile": cold.first_compile,
    "scripts": cold.scripts,
    "startup": cold.startup,
    "scaling": growth.scaling,
    "memory": growth.memory,
}
ON_REQUEST = ("startup", "scaling", "memory", *MORE_CONVNETS)

METHOD = """\
Seed {seed} draws the shapes, {shapes} for each workload. Times are medians of {rounds} \
interleaved rounds, each contender in its own process. Targets are in brackets.

`potatolemon` has default settings, `jit` has `jit_compile=True`, and `numpy` has `False`; "Leads" \
are theirs over the fastest peer, in that order. `pytorch-tuned` is channels-last, keeps its \
memory and flushes subnormal numbers; `keras-tuned` has `steps_per_execution=32`; `jax` compiles a \
whole epoch. A peer runs on all cores and on one, and ¹ marks where one did better. "Loss gap" is \
the furthest that a contender's loss lies from the median, from the same weights and rows."""

NOT_HELD = """\
Held to AVX2, except for what has no setting: ONNX Runtime, and the prebuilt YNNPACK kernels that \
XLA may call. MKL documents its setting for Intel's processors only."""


class Options(argparse.Namespace):
    def wants(self, contender, unasked=True):
        return contender in self.contender if self.contender else unasked


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, required=True, help="draws the shapes; publish one not tuned on")
    add("--shapes", type=int, default=3, help="drawn around each workload (3)")
    add("-r", "--rounds", type=int, default=3, help="turns for each contender (3)")
    add("--turn", type=float, default=0.3, help="seconds a turn; a third of it in predict (0.3)")
    add("--everyone", action="store_true", help="keep peers that fall far behind on shape 1")
    add("--avx2", action="store_true", help="hold the contenders to AVX2")
    for option, names in {"section": SECTIONS, "workload": WORKLOADS}.items():
        usual = [name for name in names if name not in ON_REQUEST]
        others = [name for name in names if name in ON_REQUEST]
        text = f"any of: {', '.join(usual)}; and only on request: {', '.join(others)}"
        choice = {"nargs": "+", "metavar": "NAME", "choices": list(names)}
        add(f"-{option[0]}", f"--{option}", default=usual, help=text, **choice)
    text = (
        f"any of: {', '.join(CONTENDERS)}. Only on request does jit train, or any peer but "
        "onnxruntime predict"
    )
    add("-c", "--contender", nargs="+", metavar="NAME", choices=list(CONTENDERS), help=text)
    options = parser.parse_args(namespace=Options())
    if min(options.shapes, options.rounds, options.turn) <= 0 or options.seed < 0:
        parser.error("--shapes, --rounds and --turn must be positive, and --seed not negative")
    if options.avx2 and platform.machine().lower() not in ("x86_64", "amd64"):
        parser.error("--avx2 needs an x86 processor")
    return options


def main():
    options = parse()
    if options.avx2:
        hold_to_avx2()
    machine = Entrant("numpy").ask("the machine", report.machine)  # as the contenders see it
    print(f"# Benchmarks\n\n{machine}\n\n{METHOD.format_map(vars(options))}", flush=True)
    if options.avx2:
        print(f"\n{NOT_HELD}")
    for section in options.section:
        start = time.perf_counter()
        SECTIONS[section](options)
        print(f"{section} took {time.perf_counter() - start:.0f} s", file=sys.stderr)

    print("\n## Missed targets\n")
    print("\n".join(f"- {miss}" for miss in report.misses) or "None of those measured.")
    if report.faults:
        print("\n## Failures and unequal work\n")
        print("\n".join(f"- {fault}" for fault in report.faults))
        sys.exit(1)


if __name__ == "__main__":
    main()
