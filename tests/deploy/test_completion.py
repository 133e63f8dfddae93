"""Bash completion, against what recordctl says and accepts."""

import re

import pytest

from support.programs import RECORDCTL, SOURCE, recordctl, run

PRESS_TAB = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
function=$(complete -p recordctl | grep -Po -- '-F \\K\\S+')
"$function" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"
"""
HELP = recordctl("--help").stdout.decode()
COMMANDS = [line.split()[0] for line in HELP.split("Commands:\n")[1].split("\n\n")[0].splitlines()]


def offers(*words):
    result = run("bash", "-c", PRESS_TAB, SOURCE / "etc/completion/recordctl", RECORDCTL, *words)
    assert result.stderr == ""
    return set(result.stdout.decode().split())


def test_commands_are_those_of_the_help():
    assert offers("") == {*COMMANDS, "--help", "--version"}
    assert offers("co") == {"count", "convert"}


@pytest.mark.parametrize("command", COMMANDS)
def test_options_are_those_of_the_help_and_their_values_are_accepted(command):
    lines = recordctl(command, "--help").stdout.decode().splitlines()
    options = {line.split()[0] for line in lines if re.match("  -", line)}
    assert offers(command, "target", "-") == options | {"--help"}
    for option in options:
        values = offers(command, option, "")
        assert values or option not in ("--format", "--compression", "--type")
        for value in values:
            assert "Usage:" in recordctl(command, option, value, "--help").stdout.decode()


def test_values_are_offered_after_a_space_or_an_equals_sign():
    assert offers("convert", "--compression", "") == {"none", "gzip", "zlib"}
    assert offers("convert", "--compression", "=") == {"none", "gzip", "zlib"}
    assert offers("append", "--format", "=", "l") == {"lines"}
    assert {"example", "debug_event"} <= offers("cat", "--type", "")


def test_other_words_are_left_to_file_names():
    assert offers("count", "") == offers("count", "--partial", "") == set()
    assert offers("no-such-command", "x") == offers("count", "--a/(", "") == set()
