"""Teach a generator to draw points on a ring, against a critic that tells real from fake."""

import numpy as np

from potatolemon import GradientTape, Input, Model, layers, losses, optimizers

rng = np.random.default_rng(0)
BATCH = 128


def ring(count):
    angle, radius = rng.uniform(0, 2 * np.pi, count), rng.normal(1, 0.05, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


def network(inputs, outputs, seed):
    hidden = [layers.Dense(64, "leaky_relu") for _ in range(2)]
    return Model([Input((inputs,)), *hidden, layers.Dense(outputs)], seed=seed)


generator, critic = network(8, 2, seed=0), network(2, 1, seed=1)
generator_adam, critic_adam = (optimizers.Adam(rate, beta_1=0.5) for rate in (0.001, 0.002))
crossentropy = losses.BinaryCrossentropy(from_logits=True)
real, fake = np.ones((BATCH, 1)), np.zeros((BATCH, 1))

for _ in range(2000):
    with GradientTape(persistent=True) as tape:  # it will be asked twice
        verdict = critic(generator(rng.normal(size=(BATCH, 8))))
        generator_loss = crossentropy(real, verdict)
        critic_loss = crossentropy(fake, verdict) + crossentropy(real, critic(ring(BATCH)))
    # Each optimizer is given only its own network's weights, so nothing needs to be frozen.
    generator_gradients = tape.gradient(generator_loss, generator.trainable_weights)
    critic_gradients = tape.gradient(critic_loss, critic.trainable_weights)
    generator_adam.apply(generator_gradients, generator.trainable_weights)
    critic_adam.apply(critic_gradients, critic.trainable_weights)

x, y = generator.predict(rng.normal(size=(4000, 8))).T
eighths, _ = np.histogram(np.arctan2(y, x), bins=8, range=(-np.pi, np.pi))
print(f"Points within 0.2 of the ring: {np.mean(np.abs(np.hypot(x, y) - 1) < 0.2):.2%}")
print(f"Points in its emptiest eighth: {eighths.min() / len(x):.2%}")
