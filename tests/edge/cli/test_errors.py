import re
import subprocess
import sys

import pytest

from tests.support import sounds


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scan starter gone.wav", "gone.wav: no such file"),
        ("predict starter gone.wav", "gone.wav: no such file"),
        ("listen starter --input gone.wav", "gone.wav: no such file"),
        ("demo gone.wav", "gone.wav: no such file"),
        ("scan gone.onnx sound.wav", "no such model file"),
        ("scan sound.wav sound.wav", "sound.wav is not an ONNX model"),
        ("listen notes.txt", "notes.txt is not an ONNX model"),
        ("scan starter notes.txt", "cannot be read as sound"),
        ("scan starter low.wav", "4000 Hz is too low"),
        ("listen starter --input low.wav", "4000 Hz is too low"),
        ("listen starter --input -", "give it with --rate"),
        ("listen starter --input sound.wav --station a/b", "cannot be part of a topic"),
        ("listen starter --input sound.wav --threshold gibon=0.5", "did you mean 'gibbon'"),
        ("listen starter --input sound.wav --config gone.yaml", "gone.yaml: No such file"),
        ("listen starter --input sound.wav --broker mqtts://127.0.0.1 --ca-file notes.txt", "cannot use notes.txt"),
        ("listen starter --input sound.wav --state-dir notes.txt", "needs a folder"),
        ("train gone --out run", "gone: no such file or folder"),
        ("train one --out run", "only one class, 'hoot'"),
        ("train one --out run --band 2500:100", "runs backwards"),
        ("train one --out run --model cnn11", "'tiny', 'cnn10'"),
        ("export one --out model.onnx", "one is not a run folder"),
        ("lissen", "did you mean 'listen'"),
    ],
)
def test_a_mistake_gets_one_clear_line(refused, tmp_path, arguments, message):
    sounds.write(tmp_path / "sound.wav", sounds.noise(1))
    sounds.write(tmp_path / "low.wav", sounds.noise(1), 4000)
    sounds.class_folders(tmp_path / "one", ["hoot"], 3)
    (tmp_path / "notes.txt").write_text("gibbons at dawn")
    assert message in refused(*arguments.split())
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "arguments", ["scan", "scan starter x --workers 0", "scan starter x --format xml", "listen starter --brokr x"]
)
def test_wrong_usage_gets_one_line_too(refused, arguments):
    assert refused(*arguments.split(), status=2)


def test_an_unknown_device_is_named_beside_the_known_ones(start, microphone):
    station = start("listen", "starter", "--input", "parabola", env=microphone.plug_in().env)
    assert station.wait() == 1
    (line,) = station.err.splitlines()
    assert "'parabola'" in line
    assert "'pulse'" in line


def without(modules, *arguments):
    code = f"import sys; sys.modules.update(dict.fromkeys({modules!r})); import panthoot_edge.cli.main as m; m.main()"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_a_command_whose_extra_is_missing_names_it(tmp_path):
    data, heavy = sounds.class_folders(tmp_path / "data", count=2), ["torch", "scipy", "sklearn", "onnx", "matplotlib"]
    assert "train" in without(heavy, "--help").stdout
    for arguments in (["train", data, "--out", "run"], ["export", "run", "--out", "m"], ["evaluate", "starter", data]):
        (line,) = without(heavy, *arguments).stderr.splitlines()
        assert re.search(r'run pip install (--editable )?"[^"]*\[train\][^"]*"', line)


def test_files_work_without_portaudio(scene):
    assert "gibbon" in without(["sounddevice"], "scan", "starter", scene).stdout
