import pytest

from pi_core import events
from tests.support.llm import KEY, FakeLLM
from tests.support.models import write_providers
from tests.support.sessions import results, seen
from tests.support.wire import say, use


def offer_models(llm):
    def rates(rate):
        return {"input": rate, "output": rate, "cacheRead": rate, "cacheWrite": rate}

    models = [{"id": "large", "cost": rates(0)}, {"id": "small", "cost": rates(1e6)}, {"id": "unpriced"}]
    api = "anthropic-messages"
    write_providers(fake={"api": api, "baseUrl": llm.base_url(api), "apiKey": KEY, "models": models})


async def test_tasks_use_their_own_model_whose_cost_counts_towards_the_limit(start, settings):
    settings(taskModel="fake/small")
    with FakeLLM(use("task", prompt="job"), then=use("ls")) as llm:
        offer_models(llm)
        session = start(model="fake/large", max_cost=0.5)
        outcome = await session.prompt("go")
    assert [request.body["model"] for request in llm.requests] == ["large", "small"]
    assert "limit of $0.5" in outcome.error and results(session)[0].usage.cost.total >= 1


@pytest.mark.parametrize("name", ["nobody/nothing", "fake/unpriced"])
async def test_a_task_model_that_cannot_be_used_gives_way_with_a_warning(start, settings, name):
    settings(taskModel=name)
    with FakeLLM(use("task", prompt="job"), say("report")) as llm:
        offer_models(llm)
        session = start(model="fake/large", max_cost=1)
        assert (await session.prompt("go")).status == "done"
    assert {request.body["model"] for request in llm.requests} == {"large"}
    assert any(f"taskModel {name}" in str(notice) for notice in seen(session, events.Notice))
