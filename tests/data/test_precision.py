"""float32 never flattens data in silence, and data that it can hold is never refused."""

import numpy as np
import pandas as pd
import polars
import pytest
from small_models import fitted, network, refused, regressor

from potatolemon import Input, Model, layers, losses, models
from potatolemon.layers import Dense

STEPS = np.arange(60.0)
TIMES = 1.7e9 + STEPS
FLATTENED = {
    "seconds": TIMES,
    "whole seconds": TIMES.astype(np.int32),
    "nanoseconds": (TIMES * 1e9).astype(np.int64),
    "ten minutes": 1.7e9 + 10 * STEPS,
    "negative": -TIMES,
    "ids": 2**24 + np.arange(60),
    "latitudes": 51.5 + 1e-7 * STEPS,
    "ending where they began": np.r_[TIMES[:-1], TIMES[0]],
}


@pytest.mark.parametrize("values", FLATTENED.values(), ids=FLATTENED)
def test_a_column_that_float32_would_flatten_is_refused_everywhere(values):
    model, good = regressor(shape=(2,)), np.c_[STEPS, STEPS]
    columns = {"a": STEPS, "t": values}
    arrays = np.c_[STEPS.astype(values.dtype), values], np.c_[STEPS, values].tolist()
    for x in *arrays, columns, pd.DataFrame(columns), polars.DataFrame(columns):
        for call in (
            lambda x: model.fit(x, STEPS),
            lambda x: model.fit(good, STEPS, validation_data=(x, STEPS)),
            lambda x: model.evaluate(x, STEPS),
            model.predict,
            Dense(1),
        ):
            with refused(model, r"Column (1|'t') of x runs from .* too little.*float64"):
                call(x)
    with refused(model, "y runs from .* too little"):
        model.fit(good, values)
    with pytest.raises(ValueError, match=r"y runs from .* too little"):
        losses.mse(values, values.astype(np.float32))


def test_windows_and_long_frames_are_checked_too():
    with pytest.raises(ValueError, match="Column 1 of x"):
        Model([layers.Flatten()]).predict(np.c_[STEPS, TIMES].reshape(20, 3, 2))
    long = polars.DataFrame({"a": np.arange(600), "t": np.repeat(TIMES, 10)})
    with pytest.raises(ValueError, match="Column 't' of x"):
        Model([layers.Flatten()]).predict(long)


HELD = {
    "constant": np.full(60, 1.7e9 + 1),
    "noise in a constant": 1.7e9 + np.spacing(1.7e9) * (STEPS % 9),
    "a constant that was once float32": np.where(STEPS % 2, 9.81, float(np.float32(9.81))),
    "tiny probabilities": 1e-60 * STEPS,
    "probabilities near one": 1 - 1e-10 * STEPS,
    "two close rows": TIMES[:2],
    "a year": 1.7e9 + 5e5 * STEPS,
    "close but for one": np.where(STEPS == 30, 1e9, TIMES),
    "exact": 2.0**24 - STEPS % 20,
    "float32 already": TIMES.astype(np.float32),
}


@pytest.mark.parametrize("values", HELD.values(), ids=HELD)
def test_what_loses_no_real_variation_passes(values):
    assert np.array_equal(Model([layers.Flatten()]).predict(values)[:, 0], values.astype("f4"))


def test_nearly_equal_weights_are_harmless():
    model = regressor(shape=(1,))
    loss = model.evaluate(STEPS, STEPS, sample_weight=2 + 1e-9 * STEPS)
    assert loss == pytest.approx(2 * model.evaluate(STEPS, STEPS))


@pytest.mark.parametrize("dtype", ["float64", "int64", "int32", np.uint32])
def test_a_wide_input_makes_the_model_float64(dtype, tmp_path):
    model = Model([Input((1,), dtype=dtype), layers.Rescaling(1, -1.7e9)])
    model.save(tmp_path / "model")
    for same in model, models.load_model(tmp_path / "model"), models.clone_model(model):
        assert np.array_equal(same.predict(TIMES.astype(dtype))[:, 0], STEPS)
    model = Model()
    model.add(Input((1,), dtype=dtype))
    model.add(Dense(1))
    model.compile("sgd", "mse")
    assert fitted(model, STEPS / 60, STEPS).get_weights()[0].dtype == np.float64


def test_other_inputs_leave_the_dtype_alone():
    assert Model([Input((1,), dtype="uint8"), Dense(1)]).dtype == np.float32
    assert Model([Input((1,), dtype="int64"), layers.Embedding(9, 2)]).dtype == np.float32
    assert Model([Input((1,), dtype="float32"), Dense(1)], dtype="float64").dtype == np.float64


def test_an_input_wider_than_the_dtype_given_is_refused():
    with refused(model := Model(dtype="float32"), r"Input is float64.* dtype='float32'"):
        model.add(Input((1,), dtype="float64"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.Rescaling(1, -1.7e9),
        lambda: layers.Rescaling(1 / 60, -1.7e9 / 60),
        lambda: layers.Rescaling(60, 1.7e9),
        lambda: layers.Normalization(mean=1.7e9, variance=300),
    ],
)
def test_constants_that_reveal_flattening_are_refused_on_building(make):
    with pytest.raises(ValueError, match=r"Feature 0 varies too little.*float64"):
        network(make(), shape=(1,))
    with pytest.raises(ValueError, match="varies too little"):
        Model([make()])(TIMES[:1])


def test_large_constants_are_fine_with_a_large_spread():
    prices = Model([Input((1,)), layers.Rescaling(1e6, 5e7)])
    years = Model([Input((1,)), layers.Rescaling(1 / 3e7, -1.7e9 / 3e7)])
    assert prices.predict([1]) == 5.1e7
    assert years.predict([1.73e9]) == pytest.approx(1, abs=1e-4)
