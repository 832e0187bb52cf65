import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.common.wording import command


@pytest.mark.skipif(sys.platform == "win32", reason="its shells quote otherwise")
@given(st.lists(st.text(), max_size=4))
def test_a_suggested_command_gives_a_shell_the_same_words(words):
    assert shlex.split(command(*words)) == ["panthoot", *words]


def test_on_windows_it_is_quoted_for_powershell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    said = command("scan", r"C:\Users\José\m.onnx", r"D:\card 1", "a&b", "Jo's $HOME")
    assert said == r"""panthoot scan C:\Users\José\m.onnx "D:\card 1" "a&b" 'Jo''s $HOME'"""
