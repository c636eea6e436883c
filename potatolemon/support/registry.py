"""Names to objects and back.

This is how "relu" finds its class, and how a saved file describes a model without holding code.
"""

import contextlib
import functools
import inspect
import re
import reprlib
from abc import ABC
from collections import defaultdict
from collections.abc import Callable
from inspect import Parameter
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from potatolemon.support import nest
from potatolemon.support.arguments import hint, reject_unknown, reject_words

Entry = TypeVar("Entry", bound=Callable[..., Any])

_entries: defaultdict[str, dict[str, Any]] = defaultdict(dict)
_built_in: defaultdict[str, dict[str, Any]] = defaultdict(dict)  # a user's part may hide one
_spellings: defaultdict[str, set[str]] = defaultdict(set)
# For each kind that may be a plain function, the module that has its `register`.
_MODULES = {"loss": "losses", "function": "layers"}
_MODULES |= {kind: f"{kind}s" for kind in ("activation", "metric", "regularizer")}
# Built-in names that a user's part may take: earlier releases lacked them, so programs define them.
_FREE = {"functionloss", "functionregularizer", "mean", "mish", "f1", "f1score", "kld"}
_FREE |= {"kldivergence", "binaryfocalcrossentropy", "categoricalfocalcrossentropy"}


class UnknownNameError(ValueError):
    """Nothing is registered under a name."""


def snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z]{2}[a-z])", "_", name).lower()


def is_built_in(thing: object) -> bool:
    return (getattr(thing, "__module__", None) or "").startswith("potatolemon.")


def is_ours(part: object) -> bool:
    """Say if a part runs none of a user's code, which might read any global."""
    return is_built_in(part) and not hasattr(part, "function")


def key_of(name: str) -> str:
    return name.lower().replace("_", "")  # so that "LeakyReLU" and "leaky_relu" are one name


def _base_names(kind: str) -> list[str]:
    return [base.__name__ for base in Configurable.__subclasses__() if base.kind == kind]


def register(kind: str, entry: Entry, *spellings: str) -> Entry:
    """File a class or a function under its own name, and under any other spellings."""
    name = getattr(entry, "__name__", "")
    if not name.isidentifier():
        raise ValueError(f"Only a function defined with def can be registered; received {entry!r}.")
    keys = [key_of(spelling) for spelling in (name, *spellings)]
    for key, spelling in zip(keys, (name, *spellings)):
        # A layer is never asked for by name, so a learner's own LSTM hides nothing.
        if key in _built_in[kind] and kind != "layer" and key not in _FREE:
            raise ValueError(f"{spelling!r} is the name of a built-in {kind}. Choose another name.")
    _entries[kind] |= dict.fromkeys(keys, entry)
    if is_built_in(entry):
        _built_in[kind] |= dict.fromkeys(keys, entry)
    _spellings[kind].update(spellings or [name])
    return entry


def find(kind: str, name: str, built_in: bool | None = None) -> Any:
    """Return the class or function that has this name: the library's, the user's, or either."""
    table = _entries[kind] if built_in is None else _built_in[kind] if built_in else own(kind)
    if key_of(name) not in table:
        ways = [f"subclass {base}" for base in _base_names(kind)]
        if kind in _MODULES:
            ways.insert(0, f"put @{_MODULES[kind]}.register above the function")
        raise UnknownNameError(
            f"The {kind} {name!r} is not supported. {hint(name.lower(), _spellings[kind])} "
            f"If it is your own, define it first: {', or '.join(ways)}."
        )
    return table[key_of(name)]


def own(kind: str) -> dict[str, Any]:
    """Return the entries of a kind that are not built in, by lower-case name without `_`."""
    return {name: entry for name, entry in _entries[kind].items() if not is_built_in(entry)}


def kind_of(function: object) -> str | None:
    """Return the kind that a plain function was registered as, if it was."""
    key = key_of(getattr(function, "__name__", ""))
    kinds = [kind for kind, table in _entries.items() if not isinstance(table.get(key, type), type)]
    # It may have been defined again since, as in a notebook, so the name alone is enough.
    return max(kinds, key=lambda kind: _entries[kind][key] is function, default=None)


@functools.cache
def _parameters(cls: type, rest: Any) -> list[Parameter]:
    """List a constructor's parameters, following its `rest` (* or **) up to the base classes."""
    found: list[Parameter] = []
    for base in cls.__mro__[:-1]:
        if "__init__" in vars(base):
            own = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
            found += [p for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
            if all(p.kind is not rest for p in own):
                break
    return found


@functools.cache
def keywords(cls: type) -> set[str]:
    """List the names that a constructor accepts."""
    return {p.name for p in _parameters(cls, Parameter.VAR_KEYWORD)}


def _positional(cls: type) -> list[str]:
    reached = _parameters(cls, Parameter.VAR_POSITIONAL)
    return [p.name for p in reached if p.kind is not p.KEYWORD_ONLY]


def _by_name(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(_positional(cls), args)) | kwargs


class Configurable(ABC):
    """A part of a model. Subclassing registers it, and it remembers how it was made.

    One of our own classes that only serves others sets `unlisted = True`.
    """

    kind: ClassVar[str]
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __init_subclass__(cls, aliases: tuple[str, ...] = ()) -> None:
        super().__init_subclass__()
        # To unpickle a class, cloudpickle makes an empty one, and drops it if it has the original.
        empty = vars(cls).keys() <= {"__module__", "__doc__", "__dict__", "__weakref__"}
        known = _entries[cls.kind].get(key_of(cls.__name__))
        if empty and not is_built_in(known) and getattr(known, "__bases__", ()) == cls.__bases__:
            return
        is_base = inspect.isabstract(cls) or cls.__name__[0] == "_" or "kind" in vars(cls)
        if not (is_built_in(cls) and (is_base or vars(cls).get("unlisted"))):
            register(cls.kind, cls, *(aliases or [snake_case(cls.__name__)]))

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        inherited = cls.__init__ is object.__init__ or is_built_in(cls.__init__)
        if args and inherited and not _positional(cls):
            raise TypeError(f"{cls.__name__} does not support any arguments; received {args!r}.")
        if args or kwargs:
            reject_unknown(cls.__name__, kwargs, keywords(cls))
            reject_words(_parameters(cls, Parameter.VAR_KEYWORD), _by_name(cls, args, kwargs))
        self = super().__new__(cls)
        vars(self)["_arguments"] = args, kwargs  # a frozen dataclass would refuse an assignment
        return self

    @classmethod
    def resolve(cls, spec: object, from_function: Callable[[Any], Self] | None = None) -> Self:
        """Turn a name, a class or an instance into an instance."""
        found = find(cls.kind, spec) if isinstance(spec, str) else spec
        if isinstance(found, type) and issubclass(found, cls):
            return found()
        if isinstance(found, cls):
            return found
        if from_function and callable(found) and not isinstance(found, type | Configurable):
            return from_function(found)
        raise TypeError(
            f"The {cls.kind} must be a name, or an instance of a subclass of "
            f"{_base_names(cls.kind)[0]}; received {spec!r}."
        )

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments that make this object again, as it is now."""
        cls, (args, kwargs) = type(self), self._arguments
        # Defaults are noted too, so that a file keeps its meaning if they ever change.
        own = _parameters(cls, None)
        settings = {p.name: p.default for p in own if isinstance(p.default, int | float | str)}
        if len(args) > len(_positional(cls)):
            raise ValueError(f"{cls.__name__} takes *args, which cannot be saved. Take a list.")
        settings |= _by_name(cls, args, kwargs)
        # An attribute may be derived from the argument of its name, so the argument is what we
        # keep. The attribute wins if it is a part itself, or if it differs from that of a newly
        # made twin, which shows that it was assigned later.
        twin = cls(*args, **kwargs)
        for name in sorted(keywords(cls) & vars(self).keys()):
            now = getattr(self, name)
            if any(hasattr(type(one), "trainable") for one in nest.leaves(now)):
                continue  # layers and variables, which the constructor makes from its arguments
            if isinstance(now, Configurable) or not _same(now, getattr(twin, name, now)):
                settings[name] = now
        return settings

    def _shown(self) -> dict[str, Any]:
        """Like `settings`, without the defaults, and without running a user's constructor."""
        given, shown = _by_name(type(self), *self._arguments), {}
        defaults: dict[str, Any] = {}  # a subclass's default comes first, and overrides its base's
        for p in _parameters(type(self), Parameter.VAR_KEYWORD):
            now, default = vars(self).get(p.name), defaults.setdefault(p.name, p.default)
            if p.name in given:
                shown[p.name] = getattr(self, p.name, given[p.name])
            elif isinstance(now, int | float | str) and now not in (default, ""):
                shown[p.name] = now
        return shown

    def __repr__(self) -> str:
        return brief(self)


class _Brief(reprlib.Repr):
    def repr1(self, x: Any, level: int) -> str:
        with contextlib.suppress(Exception):  # a half-made part is printed too, in a traceback
            if isinstance(x, Configurable):
                shown = (f"{k}={self.repr1(v, level - 1)}" for k, v in x._shown().items())
                return f"{type(x).__name__}({', '.join(shown) if level > 0 else '...'})"
            if isinstance(shape := getattr(x, "shape", None), tuple) and shape:
                return f"<{type(x).__name__} {shape}>"
            return str(getattr(x, "__name__", None) or super().repr1(x, level))
        return f"{type(x).__name__}(...)"


def brief(value: Any) -> str:
    """`repr`, kept to a line or two: arrays by their shape, and long lists by their start."""
    text = _Brief().repr1(value, 3)
    return text if len(text) <= 200 else f"{text[:196]}...{text[-1]}"


def _same(one: Any, other: Any) -> bool:
    code = getattr(one, "__code__", None)  # each twin has its own copy of a lambda
    return (code and code is getattr(other, "__code__", None)) or np.array_equal(one, other)
