import re

import pytest
from typer.main import get_command

from pbfast import cli

COMMANDS = get_command(cli.app).commands


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_has_an_example(run, name):
    failed, printed = run(f"{name} --help")
    assert not failed
    assert re.search(rf"Example:\s+pbfast\s+{name}", printed)


def test_no_arguments_give_the_help(run):
    assert run("") == run("--help")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("find a.png", "'find'"),
        ("detect a.png", "--out"),
        ("detect a.png -o out --treshold 0.1", "--threshold"),
        ("detect a.png -o out --threads many", "--threads"),
        ("score edges", "Missing argument"),
    ],
)
def test_a_wrong_command_line_gets_one_line(run, line, cause):
    failed, printed = run(line)
    assert failed
    assert cause in printed
    assert printed.count("\n") == 1
