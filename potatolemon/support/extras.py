"""Optional dependencies, imported when a feature first needs them."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This feature needs {module}, which comes with potatolemon's {extra!r} extra. "
            f'In your copy of potatolemon, run: pip install ".[{extra}]"'
        ) from error
