"""Saves that fail, and files that are damaged, foreign or out of all proportion."""

import contextlib
import hashlib
import io
import json
import os
import pickle
import signal
import stat
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import NAMES, X, fitted, network, output_of, regressor, state

from potatolemon import Input, Model, layers, ops
from potatolemon.models import load_model
from potatolemon.saving import FileFormatError


@pytest.fixture(scope="module")
def model():
    front = layers.Reshape((3, 1)), layers.Conv1D(2, 2), layers.MaxPooling1D(), layers.Flatten()
    back = layers.Rescaling([1, 2]), layers.Dense(3, "softmax")
    return fitted(network(*front, *back, loss="categorical_crossentropy", metrics="acc"), X, NAMES)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    model.save(path)
    return path


def test_a_save_that_fails_leaves_the_old_file_and_no_other(model, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    model.save(tmp_path / "model")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        regressor().save(tmp_path / "model")
    assert [state(load_model(path)) for path in tmp_path.iterdir()] == [state(model)]


def test_places_that_cannot_hold_a_file(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        model.save(tmp_path / "absent" / "model")
    with pytest.raises(ValueError, match="is a folder"):
        model.save(tmp_path)
    with pytest.raises(FileNotFoundError):
        load_model(tmp_path / "absent")


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_saving_keeps_a_link_and_the_permissions(model, tmp_path):
    (tmp_path / "file").touch(mode=0o600)
    (tmp_path / "link").symlink_to("file")
    model.save(tmp_path / "link")
    assert state(load_model(tmp_path / "file")) == state(model)
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o600


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks, to start fifty processes quickly")
def test_fifty_killed_saves_each_leave_a_whole_file(tmp_path):
    code = """
    import os
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # forking is safest without threads
    import pathlib, random, signal, time
    from potatolemon import Input, Model, layers, models

    path, model = pathlib.Path(sys.argv[1]), Model([Input(500), layers.Dense(500)])

    def save(number):
        model.layers[0].kernel.fill(number)
        model.save(path)

    save(0)
    random.seed(0)
    for _ in range(50):
        if not (child := os.fork()):
            for number in range(1000):
                save(number)
            os._exit(0)
        deadline = time.monotonic() + 1  # on a busy machine, the first save is slow to start
        while not any(path.parent.glob("*.partial")) and time.monotonic() < deadline:
            time.sleep(0.0002)
        time.sleep(random.choice([0, random.uniform(0, 0.03)]))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        kernel = models.load_model(path).layers[0].kernel
        leftovers = [partial.unlink() for partial in path.parent.glob("*.partial")]
        print(kernel.min() == kernel.max(), len(leftovers))
    """
    whole, midway = zip(*map(str.split, output_of(code, tmp_path / "model").splitlines()))
    assert whole == ("True",) * 50
    assert "1" in midway  # or no kill came while a file was being written


@contextlib.contextmanager
def capped(megabytes=5, seconds=10):
    """Fail a block that allocates much, or that seems to hang."""

    def hang(*_):
        pytest.fail("Loading did not end.")

    alarm = getattr(signal, "alarm", None)
    previous = alarm and signal.signal(signal.SIGALRM, hang)
    tracemalloc.start()
    try:
        if alarm:
            alarm(seconds)
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()
        if alarm:
            alarm(0)
            signal.signal(signal.SIGALRM, previous)


def load(saved, contents, **caps):
    """Return the model in a file of these bytes, or the message that refuses it."""
    path = saved.with_name("altered")
    path.write_bytes(contents)
    with capped(**caps):
        try:
            return load_model(path)
        except FileFormatError as error:
            message = str(error)
    assert message.startswith(f"Cannot load {path}. ")
    return message


@given(st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_says_so(saved, share):
    contents = saved.read_bytes()
    assert "truncated" in load(saved, contents[: int(share * len(contents))])


@settings(max_examples=100)
@given(st.randoms(use_true_random=True), st.binary(max_size=4), st.booleans())
def test_an_altered_file_is_the_same_model_or_an_error(model, saved, rng, new, same_length):
    contents = bytearray(saved.read_bytes())
    at = rng.randrange(len(contents))
    contents[at : at + (len(new) if same_length else rng.randrange(4))] = new
    result = load(saved, contents)
    if isinstance(result, str):
        assert "damaged" in result
    else:
        assert state(result) == state(model)
        assert np.array_equal(result.predict(X), model.predict(X))


def unpacked(saved):
    with np.load(saved) as archive:
        arrays = dict(archive)
    return json.loads(arrays["header"].tobytes()), arrays


def packed(header, arrays, sign=True):
    """Write the format as its documentation describes it."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    arrays, digest = arrays | {"header": np.frombuffer(text, np.uint8)}, hashlib.sha256()
    for name in sorted(arrays.keys() - {"checksum"}) if sign else []:
        digest.update(json.dumps([name, arrays[name].dtype.str, arrays[name].shape]).encode())
        digest.update(arrays[name].tobytes())
        arrays["checksum"] = np.frombuffer(digest.digest(), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def test_the_format_is_as_documented(model, saved):
    header, arrays = unpacked(saved)
    assert (header["format"], header["version"]) == ("potatolemon", 2)
    assert all(map(np.array_equal, [arrays[n] for n in header["weights"]], model.get_weights()))
    assert state(load(saved, packed(header, arrays))) == state(model)


@pytest.mark.parametrize("alter", [np.negative, np.transpose, lambda w: w.view(np.int32)])
def test_arrays_that_were_edited_and_zipped_again(saved, alter):
    header, arrays = unpacked(saved)
    arrays["5/kernel"] = alter(arrays["5/kernel"])
    assert "altered" in load(saved, packed(header, arrays, sign=False))


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


ODD = [None, True, -1, 0, 10**9, 10**30, 1e308, "", "os.system", [], {}, [10**9, 10**9]]


@settings(max_examples=100)
@given(st.randoms(use_true_random=True), st.sampled_from(ODD))
def test_a_header_with_any_value_anywhere_loads_or_is_refused_cheaply(saved, rng, value):
    header, arrays = unpacked(saved)
    container, key = rng.choice(list(places(header)))
    container[key] = value
    result = load(saved, packed(header, arrays))
    assert isinstance(result, str) or result.count_params() <= 15


@pytest.fixture(scope="module")
def saved_graph(tmp_path_factory):
    a, b, shared = Input((3,)), Input((None, 3)), layers.Dense(3)
    joined = layers.concatenate([shared(a)[:, 1:] * 2, ops.max(shared(b), axis=1)])
    model = Model({"a": a, "b": b}, [Model([layers.Dense(1)])(joined), joined])
    model.compile("adam", ["mse", None], metrics=[["mae"], []])
    path = tmp_path_factory.mktemp("saved") / "model"
    fitted(model, {"a": X, "b": X[:, None]}, [X[:, 0], None]).save(path)
    return path


@settings(max_examples=100)
@given(st.randoms(use_true_random=True), st.sampled_from(ODD))
def test_so_does_the_header_of_a_branching_model(saved_graph, rng, value):
    header, arrays = unpacked(saved_graph)
    container, key = rng.choice(list(places(header)))
    container[key] = value
    result = load(saved_graph, packed(header, arrays))
    assert isinstance(result, str) or (isinstance(result, Model) and result.count_params() <= 18)


def test_an_operation_in_a_file_cannot_name_just_any_function(saved_graph):
    header, arrays = unpacked(saved_graph)
    operation = next(p for p in header["parts"] if p["name"] == "multiply")
    operation["layer"]["settings"]["function"] = "load"
    assert "load cannot be applied" in load(saved_graph, packed(header, arrays))


def doubling(header):
    """Each model holds the one before it twice, which soon makes billions of layers."""
    schema = header["schema"] | {"tasks": []}
    last = header["parts"][-1] | {"compiled": None, "schema": schema, "starts": [["x", None, "f"]]}
    header["parts"][6:] = [last | {"layers": [i, i]} for i in range(5, 35)]


def built_for(entry):
    inputs, _ = entry["built_for"]["tuple"]
    return inputs["tuple"][0]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda h: h.update(version=3, parts=None), "version 3, from a newer potatolemon"),
        (lambda h: h["parts"][5]["layer"]["settings"].update(units=10**12), "has shape"),
        (lambda h: built_for(h["parts"][5]).update(symbol=[None, 10**12]), "has shape"),
        (lambda h: h.update(model=5), "holds no model"),
        (lambda h: h["parts"][5]["layer"].update({"class": "this.Zen"}), "define it first"),
        (lambda h: h["parts"][5].update(layer={"kind": "layer", "name": "this"}), "subclass Layer"),
        (lambda h: h.update(extra=json.loads("[" * 40 + "]" * 40)), "nested deeper than 32"),
        (
            lambda h: h["parts"][6]["schema"]["tasks"][0].update(
                classes={"text": ["a" * 10**5] + [""] * 10**4}
            ),
            "labels take over",
        ),
        (doubling, "over 2000 layers"),
    ],
)
def test_claims_in_the_header_are_refused_before_they_cost_anything(saved, edit, message):
    header, arrays = unpacked(saved)
    edit(header)
    assert message in load(saved, packed(header, arrays))
    assert "this" not in sys.modules


def test_headers_that_are_vast_or_bottomless(saved):
    arrays = unpacked(saved)[1]
    assert "nested deeper" in load(saved, packed(b"[" * 10**6, arrays))
    assert "header is larger" in load(saved, packed(b" " * (17 << 20), arrays), megabytes=20)


def test_entries_that_claim_much_or_hold_pickles(saved):
    def with_entry(contents, compression=zipfile.ZIP_STORED):
        file = io.BytesIO(saved.read_bytes())
        with zipfile.ZipFile(file, "a", compression) as archive:
            archive.writestr("extra.npy", contents)
        return file.getvalue()

    def npy(dtype, shape):
        header = {"descr": dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
        return file.getvalue()

    assert "claims to be" in load(saved, with_entry(npy("<f4", (10**6, 10**6))))
    assert "object array" in load(saved, with_entry(npy("|O", ()) + pickle.dumps(1)))
    swelling = npy("|u1", (10**7,)) + bytes(10**7)
    assert "compressed" in load(saved, with_entry(swelling, zipfile.ZIP_DEFLATED))


def test_other_kinds_of_file(model, saved):
    np.savez(arrays := io.BytesIO(), x=X)
    for contents in b"a,b\n1,2\n", pickle.dumps(model), arrays.getvalue():
        assert "not a potatolemon model" in load(saved, contents)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Keras's own
def test_real_keras_files_are_recognised(tmp_path):
    keras = pytest.importorskip("keras")
    theirs = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    theirs.save(tmp_path / "model.keras")
    theirs.save_weights(tmp_path / "model.weights.h5")
    for path in tmp_path / "model.keras", tmp_path / "model.weights.h5":
        for call in load_model, regressor().load_weights:
            with pytest.raises(FileFormatError, match=r"saved by Keras.*set_weights"):
                call(path)
