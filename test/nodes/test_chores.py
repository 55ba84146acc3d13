from types import SimpleNamespace

from ocp_ros.nodes.chores import Chores


def test_chores_wait_for_the_loop_s_pauses_but_not_for_a_loop_that_has_stopped(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: clock.now, now=0.0)
    monkeypatch.setattr("ocp_ros.nodes.chores.time", clock)
    done = []
    first, second = (lambda name=name: done.append(name) for name in "ab")
    chores = Chores()
    chores.take_turn()
    for chore in (first, second, first):
        chores.add(chore)
    assert done == []
    chores.take_turn()
    assert done == ["a"]
    clock.now = 0.1
    chores.add(first)
    assert done == ["a", "b", "a"]
