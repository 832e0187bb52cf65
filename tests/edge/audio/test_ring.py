import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.audio.pace import Pace
from panthoot_edge.audio.ring import RingBuffer
from panthoot_edge.audio.source import drain


def counting(first, count):
    return np.arange(first, first + count, dtype=np.float32)[:, None]


@given(st.lists(st.tuples(st.integers(0, 250), st.integers(0, 3)), max_size=30))
def test_every_sample_is_read_in_its_place_or_counted_as_lost(steps):
    ring, written, position = RingBuffer(100, rate=100), 0, 0
    for count, reads in [*steps, (0, 100)]:
        ring.write(counting(written, count))
        written += count
        for block in filter(None, (ring.read(30) for _ in range(reads))):
            position += block.lost
            assert np.array_equal(block.samples, counting(position, len(block.samples)))
            position += len(block.samples)
    assert position == written


def test_a_writer_that_can_wait_loses_nothing():
    ring = RingBuffer(64, rate=100)
    threading.Thread(target=lambda: (ring.write(counting(0, 5000), patience_s=60), ring.close())).start()
    blocks = list(filter(None, drain(ring, 64, Pace())))
    assert np.array_equal(np.concatenate([block.samples for block in blocks]), counting(0, 5000))
    assert ring.finished


def test_an_overrun_keeps_the_newest_audio():
    ring = RingBuffer(100, rate=100)
    for first in range(0, 1000, 10):
        ring.write(counting(first, 10))
    *_, last = iter(lambda: ring.read(100), None)
    assert last.samples[-1] == 999
