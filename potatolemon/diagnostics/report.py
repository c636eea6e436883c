"""What a diagnosis returns: findings for a program to read, which print well for a person."""

import textwrap
from dataclasses import dataclass
from typing import Literal

Fault = Literal[
    "unscaled_inputs",
    "unscaled_targets",
    "first_loss",
    "saturated_units",
    "dead_units",
    "vanishing_gradients",
    "exploding_gradients",
    "rate_too_high",
    "rate_too_low",
]


@dataclass(frozen=True)
class Finding:
    """One fault. `value` is the number that `seen` quotes, and `layer` is a name or `None`."""

    kind: Fault
    layer: str | None
    value: float
    seen: str
    remedy: str


@dataclass(frozen=True, repr=False)
class Report:
    """The `findings`, causes first. `loss` and `baseline`, that of a constant guess, give scale."""

    findings: list[Finding]
    loss: float
    baseline: float
    rows: int

    def __repr__(self) -> str:
        count = len(self.findings)
        verdict = f"Found {count} problem{'s' * (count > 1)}." if count else "Found nothing wrong."
        paragraphs = [
            f"{verdict}\nThe loss on {self.rows} rows is {self.loss:.3g}; always guessing the "
            f"average target would give {self.baseline:.3g}."
        ]
        for number, finding in enumerate(self.findings, 1):
            title = f"{number}. {finding.kind.replace('_', ' ').capitalize()}"
            lines = textwrap.wrap(finding.seen, 77) + textwrap.wrap(f"Remedy: {finding.remedy}", 77)
            paragraphs.append("\n   ".join([title, *lines]))
        return "\n\n".join(paragraphs)
