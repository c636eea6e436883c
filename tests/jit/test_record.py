"""What can be recorded, and the errors for what can't. None of this needs LLVM."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest

from potatolemon.jit import RecordingError
from potatolemon.jit.record import record


def recorded(function):
    return record(lambda z: [function(z)], [np.zeros((2, 3), np.float32)])


def into_a_plain_array(z):
    total = np.zeros(z.shape, z.dtype)
    total += z
    return total


calls = itertools.count()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda z: z if z.sum() > 0 else -z, "Python branch"),
        (lambda z: max(z, 0), "Python branch"),
        (lambda z: z / float(z.max()), "Python number"),
        (lambda z: z * math.exp(z[0, 0]), "Python number"),
        (np.asarray, "np.asarray"),
        (np.argsort, "np.argsort"),
        (np.add.accumulate, "accumulate"),
        (lambda z: z.sum(initial=1), "initial"),
        (lambda z: z[z > 0], "indexing by an array"),
        (lambda z: z * 1j, "complex"),
        (np.frompyfunc(abs, 1, 1), "abs"),
        (into_a_plain_array, "np.zeros_like"),
        (lambda z: z * np.random.rand(), "np.random"),
        (lambda z: z * next(calls), "count its calls"),
    ],
)
def test_an_error_names_the_cause(function, cause):
    with pytest.raises(RecordingError, match=cause):
        recorded(function)


class Decay:
    def __init__(self):
        self.w, self.factor = np.ones(3), 0.5

    def __call__(self):
        self.w *= self.factor
        return []


def test_recording_changes_nothing_and_notices_a_new_setting():
    decay = Decay()
    recording = record(decay, [], [decay.w])
    assert decay.w.tolist() == [1, 1, 1]
    assert record(decay, [], [decay.w]).log == recording.log
    decay.factor = 0.25
    assert record(decay, [], [decay.w]).log != recording.log
    decay.factor, decay.w = 0.5, np.ones(3)
    assert record(decay, [], [decay.w]).log != recording.log


def test_state_kept_by_assignment_is_refused():
    class Rebinds(Decay):
        def __call__(self):
            self.w = self.w * self.factor
            return []

    function = Rebinds()
    with pytest.raises(RecordingError, match="keep an array"):
        record(function, [], [function.w])


def test_recording_does_not_import_llvmlite():
    code = (
        "import sys; from potatolemon.jit.record import record; "
        "record(lambda z: [abs(z)], [1.0]); sys.exit('llvmlite' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
