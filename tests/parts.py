"""The library's own registered parts, so that a table of tests can't fall behind them."""

import inspect

from potatolemon.support import registry


def built_in(base):
    """Return the names of the classes under `base` that the library registers."""
    names = set()
    for cls in base.__subclasses__():
        if registry.is_built_in(cls):
            names |= built_in(cls)
            if not (
                inspect.isabstract(cls) or cls.__name__.startswith("_") or vars(cls).get("unlisted")
            ):
                assert registry.find(base.kind, cls.__name__) is cls
                names.add(cls.__name__)
    return names


def names_of(instances):
    return {type(instance).__name__ for instance in instances}


def read_only(array):
    """Return a copy that raises if anything writes to it."""
    array = array.copy(order="K")
    array.flags.writeable = False
    return array
