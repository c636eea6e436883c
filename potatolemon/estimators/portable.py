"""Taking the user's registered parts along to other processes.

A search may send a worker only a name, as in `activation="squareplus"`, and the worker has never
run the notebook that gave the name its meaning. So an unfitted estimator brings every such meaning
with it. Each is packed on its own, and unpacked only if it is asked for.
"""

import contextlib
import os
import pickle
from typing import Any, Self

from joblib import wrap_non_picklable_objects
from sklearn.base import BaseEstimator

from potatolemon.support import registry

_RUN = os.urandom(8)  # with the process id, tells this process from all others


class Portable(BaseEstimator):  # type: ignore[misc]
    _luggage: dict[tuple[str, str], bytes] = {}  # noqa: RUF012  (replaced, never changed)

    def __getstate__(self) -> dict[str, Any]:
        luggage = {}
        if not hasattr(self, "model_"):  # a fitted model holds the parts themselves
            for kind in ("activation", "loss", "optimizer"):
                for key, part in registry.own(kind).items():
                    # One that cannot travel must not stop searches that never use it.
                    with contextlib.suppress(Exception):
                        by_value = wrap_non_picklable_objects([part], keep_wrapper=False)
                        luggage[kind, key] = pickle.dumps(by_value)
            luggage |= self._luggage
        return {**super().__getstate__(), "_luggage": luggage, "_home": (_RUN, os.getpid())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("_home") == (_RUN, os.getpid()):
            del state["_luggage"]  # at home, a name has its latest meaning
        super().__setstate__(state)

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        if self._luggage:
            twin._luggage = self._luggage
        return twin

    def _unpack(self, kind: str, spec: Any) -> Any:
        packed = isinstance(spec, str) and self._luggage.get((kind, registry.key_of(spec)))
        return pickle.loads(packed)[0] if packed else spec
