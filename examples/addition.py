"""Learn to add from text alone: read "535+61", and write "596".

One LSTM sums the question up in a vector, and another spells the answer out from it. The network
and the task are those of the addition example on keras.io.
"""

import numpy as np

from potatolemon import Input, Model, layers, optimizers

CHARACTERS = " +0123456789"
BATCH = 32


def distinct_pairs(count, digits, rng):
    """No sum comes twice, even as b+a, so the held-out ones cannot be answered from memory."""
    pairs = set()
    while len(pairs) < count:
        limits = 10 ** rng.integers(1, digits + 1, size=2)  # short numbers get their share
        pairs.add(tuple(sorted(rng.integers(limits).tolist())))
    return rng.permuted(rng.permutation(sorted(pairs)), axis=1)  # in any order, either way round


def encode(texts, length):
    return np.array([[CHARACTERS.index(c) for c in text.ljust(length)] for text in texts])


def main(digits=3, count=50_000, epochs=20, units=128):
    pairs = distinct_pairs(count, digits, np.random.default_rng(0))
    questions = [f"{a}+{b}" for a, b in pairs]
    # Read backwards, a question ends on its leading digits, which the answer needs first.
    x = np.eye(len(CHARACTERS), dtype="float32")[encode(questions, 2 * digits + 1)[:, ::-1]]
    y = encode([str(a + b) for a, b in pairs], digits + 1)
    split = count * 9 // 10

    model = Model(
        [
            Input(x.shape[1:]),
            layers.LSTM(units),
            layers.RepeatVector(digits + 1),
            layers.LSTM(units, return_sequences=True),
            layers.Dense(len(CHARACTERS), "softmax"),
        ],
        seed=0,
    )
    # At a steady rate, the accuracy still jumps by points from one epoch to the next at the end.
    rate = optimizers.schedules.CosineDecay(0.003, decay_steps=epochs * split / BATCH)
    model.compile(optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(x[:split], y[:split], BATCH, epochs, validation_data=(x[split:], y[split:]))

    answers = model.predict(x[split:]).argmax(axis=-1)
    for question, answer in zip(questions[split:], answers[:5]):
        print(question, "=", "".join(CHARACTERS[i] for i in answer))
    right = answers == y[split:]
    print(f"Characters right: {right.mean():.2%}")
    print(f"Whole sums right: {right.all(axis=1).mean():.2%}")


if __name__ == "__main__":
    main()
