import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.audio.losses import Losses
from panthoot_edge.audio.ring import RingBuffer

RATE, BLOCK = 1000, 250
READER = """
from panthoot_edge.audio.microphone import Microphone
rate, position, items = 384_000, 0, filter(None, Microphone("pulse", lowest_rate=0, rate=384_000, channel=2).items())
next(items)
for block in items:
    position += block.lost + len(block.samples)
    print([block.heard_at, position / rate, block.lost / rate], flush=True)
"""


def passed_on(reads):
    """From each read's time, unread samples and flag, the numbers of the blocks that follow a hole, and its length."""
    losses = Losses(RATE, BLOCK)
    given = [
        passed
        for number, (now, unread, flag) in enumerate(reads)
        for passed in losses.add([number] * BLOCK, now, unread=unread, overflowed=flag)
    ]
    assert [block[0] for _, block in given] == list(range(len(reads)))
    return {block[0]: lost for lost, block in given if lost}


@pytest.mark.parametrize(
    ("hole_s", "flag_at"), [(0.04, 20), (0.4, 20), (0.4, 21), (0.4, None), (7, 20), (7, 21), (7, None)]
)
def test_a_hole_is_measured_and_put_in_its_place_whenever_the_flag_comes(hole_s, flag_at):
    reads = [(number / 4 + hole_s * (number >= 20), 0, number == flag_at) for number in range(40)]
    assert passed_on(reads) == {20: pytest.approx(hole_s * RATE, abs=2)}


@given(st.floats(0, 9), st.sampled_from([0, 999]), st.floats(-5e-3, 5e-3))
def test_audio_that_was_only_held_up_or_drifts_is_not_lost(pause_s, most_told, drift):
    due = np.arange(400) / 4 * (1 + drift)
    times = np.where((due > 5) & (due < 5 + pause_s), 5 + pause_s, due)
    reads = [(now, min(most_told, round((now - own) * RATE)), False) for now, own in zip(times, due, strict=True)]
    assert passed_on(reads) == {}


@given(st.lists(st.tuples(st.sampled_from([0, 0, 7, 500]), st.integers(1, 250), st.integers(0, 3)), max_size=30))
def test_the_ring_keeps_a_hole_between_the_right_samples(steps):
    ring, written, position = RingBuffer(100, rate=100), 0, 0
    for lost, count, reads in [*steps, (0, 1, 200)]:
        ring.write(np.arange(written + lost, written := written + lost + count, dtype=np.float32)[:, None], lost=lost)
        for block in filter(None, (ring.read(30) for _ in range(reads))):
            position += block.lost + len(block.samples)
            assert np.array_equal(block.samples[:, 0], np.arange(position - len(block.samples), position))
    assert position == written


def test_what_a_paused_station_loses_is_counted_and_later_times_are_right(microphone):
    """PulseAudio keeps 4 MB for a reader, which at this rate is under 3 s."""
    reader = subprocess.Popen(
        [sys.executable, "-c", READER], env=os.environ | microphone.plug_in().env, stdout=subprocess.PIPE
    )
    with reader, ExitStack() as stack:
        stack.callback(reader.kill)
        blocks, lost = map(json.loads, reader.stdout), 0

        def lag_s(until_s):
            """By how much the count of samples is behind the clock."""
            nonlocal lost
            lags = []
            for heard_at, position_s, lost_s in blocks:
                lags, lost = [*lags, heard_at - position_s], lost + lost_s
                if heard_at > until_s:
                    break
            return min(lags)

        next(blocks)
        before_s = lag_s(time.monotonic() + 2)
        reader.send_signal(signal.SIGSTOP)
        time.sleep(5.5)
        reader.send_signal(signal.SIGCONT)
        lag_s(time.monotonic() + 2.5)
        after_s = lag_s(time.monotonic() + 1.5)
    assert lost > 0.5
    assert after_s == pytest.approx(before_s, abs=0.35)
