"""Every option either repeats properly or refuses a second value."""

import click
import pytest
from click.testing import CliRunner

from laibench.cli import main

SINGLE = [
    (name, option.opts[0])
    for name, command in main.commands.items()
    for option in command.params
    if isinstance(option, click.Option) and not option.multiple and not option.is_flag
]


@pytest.mark.parametrize(("command", "option"), SINGLE)
def test_a_second_value_is_refused(command, option):
    result = CliRunner().invoke(main, [command, option, "1", f"{option}=2"])
    assert result.exit_code == 2
    assert f"{option} takes one value" in result.stderr


@pytest.mark.parametrize("second", ["learn_tau=true", "Learn-Tau=true"])
def test_a_setting_given_twice_is_refused(second):
    arguments = ["infer", "m", "--query", "q", "--set", "learn_tau=false", "--set", second]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 2
    assert "is set twice" in result.stderr


def test_a_flat_rate_beside_a_map_is_refused():
    maps = ["--map", "GRCh38", "--map", "flat:2"]
    result = CliRunner().invoke(main, ["score", "--truth", "t", "--calls", "c", *maps])
    assert result.exit_code == 2
    assert "Give it as the only map" in result.stderr
