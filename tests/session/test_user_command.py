from pi_core import Script, call
from tests.support.sessions import as_text, results


async def test_a_command_that_opens_a_session_has_the_secrets_of_subfolders_masked(start, project):
    (project / "api").mkdir()
    (project / "api/.env").write_text("API_TOKEN=tok9f8e7d6c5b4a3210\n")
    assert (await start(Script()).shell("cat api/.env")).output.strip() == "API_TOKEN=[masked:API_TOKEN]"


async def test_a_hidden_command_stays_hidden_as_a_job(start):
    script = Script([call("job"), call("job", id=1)], "Done.", "Fine.")
    session = start(script)
    assert (await session.shell("(sleep 0.2; echo PRIVATE; sleep 60) &", hidden=True)).job == 1
    await session.prompt("look")
    await session.stop_job(1)
    await session.prompt("again")
    assert "PRIVATE" not in as_text(script.requests) and results(session)[1].is_error
