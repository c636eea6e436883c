"""From a raw table, with text, dates and gaps, to a saved model of penguins. Needs pandas."""

import pandas as pd

from potatolemon import Model, datasets, layers, models

frame = pd.read_csv(datasets.penguins.CSV_PATH)
frame["season"] = pd.to_datetime(frame.pop("year").astype(str), format="%Y")
x, y = frame.drop(columns="species").sample(frac=0.8, random_state=0), frame["species"]
table = layers.TableVectorization()
table.adapt(x)
model = Model([table, layers.Dense(16, "relu"), layers.Dense(3, "softmax")], seed=0)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(x, y[x.index], epochs=100, verbose=0)
model.save("penguins.npz")

# The file has the preparation and the species' names, so it needs only a dict.
model = models.load_model("penguins.npz")
bird = {"body_mass_g": 5200, "flipper_length_mm": 218, "bill_length_mm": 48, "bill_depth_mm": 15}
bird |= {"island": "Biscoe", "sex": None, "season": "2009-01-01"}
print("A heavy bird with long flippers:", model.predict_classes(bird)[0])
test = frame.drop(x.index)
loss, accuracy = model.evaluate(test, test["species"], verbose=0)
print(f"Test accuracy: {accuracy:.2%}")
