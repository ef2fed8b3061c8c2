import threading

import pytest

from irforge.engine.slots import Slots

pytestmark = pytest.mark.tier("quick")


def test_timing_runs_with_nothing_beside_it():
    slots, events, inside, leave = Slots(4, 1000), [], threading.Event(), threading.Event()

    def timing():
        with slots.take(1, alone=True):
            events.append("timing starts")
            inside.set()
            leave.wait()
            events.append("timing ends")

    def other():
        with slots.take(1):
            events.append("other")

    threads = [threading.Thread(target=target) for target in (timing, other)]
    with slots.take(1):
        threads[0].start()
        assert not inside.wait(0.1)
        other()  # One that waits to run alone holds up nothing.
    assert inside.wait(30)
    threads[1].start()
    threads[1].join(0.1)
    leave.set()
    for thread in threads:
        thread.join()
    assert events == ["other", "timing starts", "timing ends", "other"]


def test_large_actions_take_turns_while_small_ones_go_on():
    slots, entered = Slots(8, 1000), threading.Event()

    def large():
        with slots.take(600):
            entered.set()

    thread = threading.Thread(target=large)
    with slots.take(600):
        thread.start()
        with slots.take(300):
            assert not entered.wait(0.1)
    assert entered.wait(30)
    thread.join()
