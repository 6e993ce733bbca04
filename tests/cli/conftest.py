import sys

import PIL.Image
import pytest

from pbfast import cli
from pbfast.training import heap


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder; returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(heap, "keep_freed_memory", lambda: None)  # the process is pytest's

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pbfast", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        message = stop.value.code if isinstance(stop.value.code, str) else ""
        return bool(stop.value.code), "".join(capsys.readouterr()) + message

    return run


@pytest.fixture
def save(tmp_path, photo):
    def save(*names, **options):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(photo).save(tmp_path / name, **options)

    return save
