"""Learn to cross a grid from rewards alone: REINFORCE, with a learned baseline."""

import numpy as np

from potatolemon import GradientTape, Input, Model, layers, ops, optimizers

SIZE, STEPS, GAMES, DISCOUNT = 5, 12, 64, 0.9
MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
rng = np.random.default_rng(0)

position = Input((2,))
hidden = layers.Dense(32, "tanh")(position / 2 - 1)
model = Model(position, [layers.Dense(4, "softmax")(hidden), layers.Dense(1)(hidden)], seed=0)
optimizer = optimizers.Adam(0.01)


def play(games):
    """Walk from one corner towards the opposite one, which pays 1 and ends the game."""
    place, playing, log = np.zeros((games, 2)), np.ones(games, bool), []
    for _ in range(STEPS):
        chances, _ = model.predict(place)
        action = (rng.random((games, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        after = np.clip(place + MOVES[action], 0, SIZE - 1)
        won = playing & (after == SIZE - 1).all(axis=1)
        log.append((place, action, won.astype(float), playing))
        place, playing = after, playing & ~won
    places, actions, returns, played = map(np.array, zip(*log))
    for step in reversed(range(STEPS - 1)):  # a move also earns what follows from it
        returns[step] += DISCOUNT * returns[step + 1]
    return places[played], actions[played], returns[played], 1 - playing.mean()


print(f"Games won before training: {play(1000)[-1]:.2%}")
for _ in range(100):
    places, actions, returns, _ = play(GAMES)
    with GradientTape() as tape:
        chances, baseline = model(places, training=True)
        log_chance = np.log(chances)[np.arange(len(actions)), actions]
        advantage = returns - baseline[:, 0]  # how much better it went than expected
        # The first term moves the policy, and only the second may move the baseline.
        loss = np.mean(-log_chance * ops.stop_gradient(advantage) + advantage**2)
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
print(f"Games won after training: {play(1000)[-1]:.2%}")
