import pytest

CALLS = {
    "ask": (
        {"question": "Which?", "choices": [{"label": "A", "description": "quick"}, {"label": "B"}]},
        {"question": "Which?", "options": ["A: quick", "B"]},
    ),
    "job": ({"job_id": 1, "description": "Look"}, {"id": 1}),
    "task": ({"description": "Search", "prompt": "Find it"}, {"prompt": "Find it"}),
    "fetch": ({"url": "a", "prompt": "Sum up", "timeout": 5}, {"url": "a"}),
}


@pytest.mark.parametrize("name", CALLS)
async def test_another_agents_form_of_a_call_means_the_same(toolbox, name):
    theirs, ours = map(toolbox.tools[name].parse, CALLS[name])
    assert theirs == ours
