import os

import numpy as np

from panthoot_edge.audio.identity import recording_id


def test_a_recording_keeps_its_id_under_another_name_and_date(tmp_path):
    content = bytes(range(256)) * 4000
    (one := tmp_path / "a.wav").write_bytes(content)
    (other := tmp_path / "b.WAV").write_bytes(content)
    os.utime(other, (0, 0))
    assert recording_id(one) == recording_id(other) == "41877f5de280ea24ee107411"


def test_recordings_of_one_size_and_header_differ(tmp_path):
    rng, ids = np.random.default_rng(0), set()
    for size in (0, 100, 100, 2**20, 2**20):
        (path := tmp_path / "a.wav").write_bytes(bytes(size // 2) + rng.bytes(size // 4) + bytes(size // 4))
        ids.add(recording_id(path))
    assert len(ids) == 5
