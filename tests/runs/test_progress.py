from types import SimpleNamespace

from gadfly import RunEvent
from gadfly.runs import progress


def test_the_time_left_waits_for_enough_dialogues(monkeypatch):
    clock, lines = SimpleNamespace(now=0), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    show = progress.ProgressBar(lines.append)
    show(RunEvent("started", "first", 300))
    clock.now = 50
    show(RunEvent("stored", "first", 300, done=4))
    clock.now = 65
    show(RunEvent("judged", "first", 300, done=100, flagged=10, judged=100))
    assert lines == ["first: 4/300", "first: 100/300, 10.0% flagged, 2:10 left"]
