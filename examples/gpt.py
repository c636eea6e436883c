"""Train a small GPT to write like Shakespeare, one character at a time.

The sizes and settings are those that nanoGPT suggests for a CPU, where it reaches a loss of 1.88.
"""

import numpy as np

from potatolemon import Input, Model, initializers, layers, losses, optimizers
from potatolemon.datasets import shakespeare

CONTEXT, HEADS, BATCH = 64, 4, 12
SMALL = initializers.RandomNormal(stddev=0.02)


def normalized(x):
    return layers.LayerNormalization(epsilon=1e-5, center=False)(x)


def block(x, width):
    """Each position gathers from those before it, then works on that alone. Both add to x."""
    settings = {"use_bias": False, "kernel_initializer": SMALL}
    attention = layers.MultiHeadAttention(HEADS, width // HEADS, **settings)
    h = normalized(x)
    x = x + attention(h, h, use_causal_mask=True)
    h = layers.Dense(4 * width, "gelu", **settings)(normalized(x))
    return x + layers.Dense(width, **settings)(h)


def gpt(blocks, width):
    """From ids to scores for the character that follows each of them."""
    ids = Input((None,), dtype="int32")
    vocabulary = len(shakespeare.CHARACTERS)
    embedding = layers.ReversibleEmbedding(vocabulary, width, embeddings_initializer=SMALL)
    x = embedding(ids)
    x = x + layers.PositionEmbedding(CONTEXT, SMALL)(x)
    for _ in range(blocks):
        x = block(x, width)
    return Model(ids, embedding(normalized(x), reverse=True), seed=0)  # one table, both ways


def adamw(steps):
    warm_up = steps // 20  # Adam's first estimates are too rough to follow at full speed
    rate = optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, alpha=0.1, warmup_target=1e-3, warmup_steps=warm_up
    )
    optimizer = optimizers.AdamW(rate, weight_decay=0.1, beta_2=0.99, global_clipnorm=1.0)
    optimizer.exclude_from_weight_decay(var_names=["gamma"])  # only the matrices decay
    return optimizer


def write(model, prompt, count, rng, temperature=0.8):
    """Draw a character, append it, and ask again. A lower temperature takes fewer risks."""
    ids = list(shakespeare.encode(prompt))
    for _ in range(count):
        scores = model.predict(np.array([ids[-CONTEXT:]]), verbose=0)[0, -1]
        odds = np.exp((scores - scores.max()) / temperature)
        ids.append(rng.choice(len(odds), p=odds / odds.sum()))
    return shakespeare.decode(ids)


def main(steps=2000, blocks=4, width=128):
    rng = np.random.default_rng(0)
    (x, y), (x_test, y_test) = shakespeare.load_data(CONTEXT, stride=1)
    chosen = rng.integers(len(x), size=steps * BATCH)  # a passage may start anywhere

    model = gpt(blocks, width)
    model.compile(adamw(steps), losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(x[chosen], y[chosen], batch_size=BATCH)
    print(f"Validation loss: {model.evaluate(x_test, y_test, verbose=0):.4f}")

    model.save("gpt.npz")
    print(write(model, "ROMEO:\n", 500, rng))


if __name__ == "__main__":
    main()
