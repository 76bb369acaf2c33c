import pytest

from pi_core.ai.stream import close_clients


@pytest.fixture(autouse=True)
async def closed_clients():
    yield
    await close_clients()
