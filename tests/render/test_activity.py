import pi_core.events as events
from pi_cli.render.activity import Activity


def test_the_clock_is_that_of_the_phase(monkeypatch):
    now = 100.0
    monkeypatch.setattr("pi_cli.render.activity.time.monotonic", lambda: now)
    activity = Activity("Running")
    now += 29
    activity.handle(events.TurnStart())
    now += 2
    assert activity.text == "Waiting for the model 2s · 31s in all"
