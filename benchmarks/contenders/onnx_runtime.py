"""ONNX Runtime on our export of the model. It only predicts."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

from benchmarks.contenders import sequential
from benchmarks.report import CORES


class Runner:
    CHUNKS = (32, 1024, 100_000)

    def __init__(self, workload, x, y):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", CORES))
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            sequential.Runner(workload, x, y, jit_compile=False).model.export(path)
            self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.input = self.session.get_inputs()[0].name
        self.outputs = [self.session.get_outputs()[0].name]

    def predict(self, x, chunk):
        if len(x) <= chunk:
            return self.session.run(self.outputs, {self.input: x})[0]
        return np.concatenate(
            [self.predict(x[i : i + chunk], chunk) for i in range(0, len(x), chunk)]
        )
