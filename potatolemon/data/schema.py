"""What a model knows about its data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from potatolemon.data.ports import Ports
from potatolemon.data.prepared import Encoder
from potatolemon.data.targets import Task
from potatolemon.support.arrays import Shape


class Inlet(NamedTuple):
    """One input."""

    shape: Shape | None = None
    columns: list[str] | None = None
    keeps_integers: bool = False  # since they may be ids
    encoder: Encoder | None = None  # if the input is a raw table or text


@dataclass(frozen=True)
class Schema:
    inlets: tuple[Inlet, ...] = (Inlet(),)
    tasks: tuple[Task, ...] = ()  # one for each output, once there has been a target
    ports: Ports = field(default_factory=Ports)  # of the inputs
    takes_any: bool = False  # True if the data has yet to show how many inputs there are

    def task_of(self, output: int) -> Task:
        return self.tasks[output] if output < len(self.tasks) else Task()

    @property
    def task(self) -> Task:
        return self.task_of(0)

    @property
    def columns(self) -> list[str] | None:
        return self.inlets[0].columns
