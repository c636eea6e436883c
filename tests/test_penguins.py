"""A newcomer's path from a CSV file to a saved model, following each error's advice in turn."""

import io

import pandas as pd
import pytest

from potatolemon import Model, datasets, layers, models


def new_model(*first, outputs=3):
    model = Model([*first, layers.Dense(16, "relu"), layers.Dense(outputs, "softmax")], seed=0)
    model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
    return model


def test_from_the_first_error_to_species_names(tmp_path):
    frame = pd.read_csv(datasets.penguins.CSV_PATH)
    x, model = frame.drop(columns=["species", "year"]), new_model(outputs=2)
    with pytest.raises(
        ValueError, match=r"'Torgersen' in row 0, column 'island'.*TableVectorization"
    ):
        model.fit(x, frame["species"])
    x = pd.get_dummies(x)
    with pytest.raises(ValueError, match=r"row 3, column 'bill_length_mm'.*dropna"):
        model.fit(x, frame["species"])
    x = x.dropna()
    with pytest.raises(ValueError, match="x has 342 rows, but y has 344"):
        model.fit(x, frame["species"])
    y = frame["species"].loc[x.index]
    with pytest.raises(ValueError, match=r"'Adelie', 'Chinstrap', 'Gentoo'.*Dense\(3, 'softmax'\)"):
        model.fit(x, y)
    model = new_model(scaler := layers.Normalization())
    with pytest.raises(ValueError, match="adapt"):
        model.fit(x, y)
    scaler.adapt(x)
    history = model.fit(x, y, epochs=60, validation_split=0.2, verbose=0)  # the file is sorted
    assert history.history["val_accuracy"][-1] > 0.95

    model.save(tmp_path / "penguins.npz")
    birds = x.groupby(y).median().iloc[:, ::-1]
    species = models.load_model(tmp_path / "penguins.npz").predict_classes(birds)
    assert species.tolist() == ["Adelie", "Chinstrap", "Gentoo"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('Gentoo,"5,200"', "'5,200' in row 2, column 'mass'"),
        ("Gentoo,5200 g", "'5200 g' in row 2, column 'mass'"),
        ("Gentoo,?", r"'\?' in row 2, column 'mass'"),
        ("species,mass", "'mass' in row 2, column 'mass'"),
        (",", "missing.* row 2"),
        ("Gentoo ,5200", "'Gentoo' and 'Gentoo '"),
    ],
)
def test_one_untidy_row_in_a_file_is_named(row, message):
    frame = pd.read_csv(io.StringIO(f"species,mass\nAdelie,3700\nGentoo,5000\n{row}\n"))
    with pytest.raises(ValueError, match=message):
        new_model().fit(frame[["mass"]], frame["species"])
