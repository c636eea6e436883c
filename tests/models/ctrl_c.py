"""Press Ctrl-C at random moments: `python tests/models/ctrl_c.py PRESSES`, in a process of its own.

Each press must be heard, and must leave a usable model and the thread settings as they were.
"""

import _thread
import faulthandler
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_info

from potatolemon import Input, Model, layers

rng = np.random.default_rng(0)
IMAGES, LABELS = rng.random((256, 28, 28, 1), np.float32), np.arange(256) % 10


def network(*front, jit_compile=False):
    back = [layers.Flatten(), layers.Dense(128, "relu"), layers.Dense(10, "softmax")]
    model = Model([Input(IMAGES.shape[1:]), *front, *back], seed=0)
    model.compile("adam", "sparse_categorical_crossentropy", jit_compile=jit_compile)
    return model


def convnet(*middle, **options):
    convolution = layers.Conv2D(16, 3, activation="relu")
    return network(convolution, *middle, layers.MaxPooling2D(4), **options)


def train(model):
    model.fit(IMAGES, LABELS, 64, epochs=3, validation_split=0.25, verbose=0)


def predict(model):
    model.predict(IMAGES)


def press():
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    else:
        _thread.interrupt_main()


def interrupt(job, model):
    """Run a job again and again until Ctrl-C."""
    started = threading.Lock()

    def presser():
        with started:
            time.sleep(random.uniform(0.001, 0.05))
            press()

    with started:
        (thread := threading.Thread(target=presser)).start()
    try:
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            job(model)
        return "unheard"
    except KeyboardInterrupt:
        return "heard"
    finally:
        thread.join()


def main(presses):
    def settings():
        counts = [(pool["filepath"], pool["num_threads"]) for pool in threadpool_info()]
        return sorted(counts), signal.getsignal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background process has none
    jobs = {
        "dense": (train, network()),
        "convolutional": (train, convnet()),
        "batch-normalized": (train, convnet(layers.BatchNormalization())),
        "compiled": (train, network(jit_compile=True)),
        "compiled convolutional": (train, convnet(jit_compile=True)),
        "threaded predict": (predict, convnet()),
        "compiled threaded predict": (predict, convnet(jit_compile=True)),
    }
    for job, model in jobs.values():
        job(model)
    found, outcomes = settings(), Counter()
    with ThreadPoolExecutor(2) as pool:
        for name in list(jobs) * (presses // len(jobs)):
            faulthandler.dump_traceback_later(120, exit=True)  # a hang
            job, model = jobs[name]
            others = [pool.submit(job, model) for _ in range(2 * (job is predict))]
            outcomes[name, interrupt(job, model)] += 1
            for other in others:
                other.result()
            assert settings() == found, name
            assert np.isfinite(model.evaluate(IMAGES[:8], LABELS[:8], verbose=0)), name
    for (name, outcome), count in outcomes.items():
        print(f"{name}: {count} {outcome}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
