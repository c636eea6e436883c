"""Saving on drives and systems that refuse things, which are imitated here."""

import errno
import os
from pathlib import Path

import pytest
from small_models import QUANTITIES, X, fitted, refused, regressor, state

from potatolemon import callbacks, models


def refuse(monkeypatch, owner, name, code, times=10**9, when=lambda *_: True):
    original, left = getattr(owner, name), [times]

    def refusing(*args, **options):
        if left[0] and when(*args):
            left[0] -= 1
            raise OSError(code, os.strerror(code), str(args[0]))
        return original(*args, **options)

    monkeypatch.setattr(owner, name, refusing)


@pytest.mark.parametrize(
    "refusal",
    [
        (Path, "chmod", errno.EPERM),
        (Path, "chmod", errno.ENOTSUP),
        (os, "fsync", errno.EINVAL),
        (Path, "replace", errno.EACCES, 3),
    ],
)
def test_checkpoints_are_saved_regardless(tmp_path, monkeypatch, refusal):
    refuse(monkeypatch, *refusal)
    model = fitted(regressor(), epochs=3, callbacks=callbacks.ModelCheckpoint(tmp_path / "model"))
    assert state(models.load_model(tmp_path / "model")) == state(model)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_log_that_is_held_for_a_moment_loses_no_row(tmp_path, monkeypatch):
    refuse(monkeypatch, Path, "open", errno.EACCES, 2, lambda path, mode="r": mode == "a")
    fitted(regressor(), epochs=3, callbacks=callbacks.CSVLogger(tmp_path / "log"))
    assert len((tmp_path / "log").read_text().splitlines()) == 4


@pytest.mark.parametrize("name", ["model.npz", "new/{epoch}/model.npz"])
@pytest.mark.parametrize("kind", [callbacks.ModelCheckpoint, callbacks.CSVLogger])
def test_a_read_only_folder_is_named_before_training(tmp_path, monkeypatch, name, kind):
    refuse(monkeypatch, Path, "open", errno.EACCES, when=lambda path, *_: tmp_path in path.parents)
    listed = [
        callbacks.Callback(),
        type("Mine", (callbacks.Callback,), {})(),
        kind(tmp_path / name),
    ]
    with refused(
        model := regressor(), r"Cannot write to .*model\.npz: Permission", PermissionError
    ):
        model.fit(X, QUANTITIES, callbacks=listed)
    with pytest.raises(PermissionError, match=r"model\.npz: Permission denied$"):
        model.save(tmp_path / "model.npz")


def test_a_disk_that_fails_is_reported_and_the_old_file_kept(tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("old")
    refuse(monkeypatch, os, "fsync", errno.EIO)
    with pytest.raises(OSError, match="Cannot write to"):
        regressor().save(path)
    assert path.read_text() == "old"
