"""What any install must do. These need only pytest, so they also run against a built wheel."""

import json
import subprocess
import sys
from importlib.metadata import distribution
from importlib.resources import files

import numpy as np
import PIL.Image
import pytest


@pytest.fixture
def command(tmp_path):
    def command(line):
        arguments = [sys.executable, "-m", "pbfast", *line.split()]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)

    return command


@pytest.mark.parametrize("combine", ["learned", "classic"])
def test_the_outline_of_a_disc_is_found_and_scored(command, tmp_path, combine):
    disc = np.hypot(*(np.mgrid[:200, :240] - 100)) < 60
    for folder in ("photos", "masks"):
        (tmp_path / folder).mkdir()
        PIL.Image.fromarray(disc).save(tmp_path / folder / "disc.png")
    command(f"detect photos -o edges --combine {combine}")
    assert json.loads(command("score edges masks --regions --json").stdout)["ods"] > 0.85


def test_the_steps_are_drawn(command):
    assert command("explain -o figures").stdout.startswith("10 figures")


def test_types_and_the_licence_are_there():
    assert (files("pbfast") / "py.typed").is_file()
    assert (files("pbfast.scoring") / "_matching.pyi").is_file()
    assert {"LICENSE", "NOTICE"} <= {file.name for file in distribution("pbfast").files}
