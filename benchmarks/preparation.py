"""Time the vectorization layers beside scikit-learn, each in its own process, taking turns.

Run `python -m benchmarks.preparation` on a quiet machine. Each learns from the data and then
encodes it: a table to a dense array, and texts to the compact form that it would train from.
"""

import argparse
import time

import numpy as np

from benchmarks import report
from benchmarks.measure import Entrant
from benchmarks.worker import job


def make_table(rows):
    """Six columns of numbers and four of text, each with a gap in every fiftieth row."""
    import pandas as pd

    rng = np.random.default_rng(0)
    columns = {f"number {i}": rng.normal(100 * i, 1 + i, rows) for i in range(6)}
    for count in 2, 5, 12, 30:
        columns[f"one of {count}"] = rng.choice([f"name {i}" for i in range(count)], rows)
    job.data = pd.DataFrame(columns).mask(rng.random((rows, 10)) < 0.02)


def make_texts(rows, letters="abcdefghijklmnopqrstuvwxyz"):
    """About twenty words each, from 30,000 that follow Zipf's law, with capitals and commas."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list(letters), rng.integers(2, 9))) for _ in range(30_000)]
    words = np.array([*words, *(f"{word.capitalize()}," for word in words)], object)
    ends = np.cumsum(rng.integers(5, 36, rows))
    ids = rng.zipf(1.2, ends[-1]) % 30_000 + 30_000 * (rng.random(ends[-1]) < 0.1)
    job.data = [" ".join(text) for text in np.split(words[ids], ends[:-1])]


def make_russian_texts(rows):
    make_texts(rows, "абвгдежзийклмнопрстуфхцчшщэюя")


def ours():
    from potatolemon import layers

    texts = isinstance(job.data, list)
    layer = layers.TextVectorization(output_mode="count") if texts else layers.TableVectorization()
    start = time.perf_counter()
    layer.adapt(job.data)
    layer.read(job.data, "x", np.float32) if texts else layer(job.data)
    return time.perf_counter() - start


def theirs():
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    table = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False, dtype=np.float32),
    )
    transformer = CountVectorizer() if isinstance(job.data, list) else table
    start = time.perf_counter()
    transformer.fit_transform(job.data)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.preparation", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, rows = parser.parse_args().rounds, {}
    field = {ours: Entrant("numpy"), theirs: Entrant("scikit-learn")}
    cases = {"table": make_table, "texts": make_texts, "Cyrillic texts": make_russian_texts}
    for name, make in cases.items():
        for count in 1_000, 100_000, 1_000_000:
            for entrant in field.values():
                entrant.ask(name, make, count)
            turns = [[one.ask(name, run) for run, one in field.items()] for _ in range(rounds)]
            our_time, their_time = np.median(turns, axis=0)
            rows[f"{name}, {count:,} rows"] = {
                "potatolemon": report.number(1e3 * our_time),
                "scikit-learn": report.number(1e3 * their_time),
                "Lead": report.factor(their_time / our_time),
            }
    report.table("Preparing raw data", f"Milliseconds. {report.machine()}", rows)


if __name__ == "__main__":
    main()
