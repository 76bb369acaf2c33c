"""Jobs, sub-agents and worktrees, as a user meets them on a terminal."""

from tests.support.machine import needs_sandbox
from tests.support.terminal import ENTER, ESC, PAGE_UP, ctrl
from tests.support.wire import say, use
from tests.support.worktrees import commit_project

pytestmark = needs_sandbox
AWAIT_GO = "until [ -e go ]; do sleep 0.02; done"


def test_a_job_is_followed_and_its_failure_reaches_the_user_the_model_and_a_resumed_chat(chat, project):
    command = f"seq 100; {AWAIT_GO}; echo CRASH$((6*7)); exit 3"
    terminal = chat(use("bash", command=command, background=True), say("Started."), args=["go on"])
    assert "│" not in terminal.idle("Started.", "job 1 running")
    terminal.say("/jobs 1")
    terminal.expect("x stops the job", "\n  100\n")
    terminal.send(PAGE_UP)
    terminal.expect("end follows", "\n  60\n")
    (project / "go").touch()
    terminal.expect("exit 3 · end follows")
    terminal.send(ctrl("e"))
    terminal.expect("  100\n  CRASH42")
    terminal.send("q")
    terminal.expect("job 1 · exit 3", "✗ Job 1 failed (exit 3)", "│ CRASH42")
    assert len(terminal.llm.requests) == 2
    terminal.say("and now?")
    assert "CRASH42" in terminal.request(2).text
    terminal.idle("done")
    terminal.send(ctrl("d"))
    terminal.wait()
    chat(args=["-c"]).expect("job 1 · exit 3", "✗ Job 1 failed (exit 3)")


def test_a_message_steers_past_a_command_and_leaving_says_what_it_stops(chat):
    terminal = chat(use("bash", command="sleep 60"), args=["go on"])
    terminal.expect("ctrl+b steers and keeps it running")
    terminal.send("use port 81")
    terminal.expect("ctrl+b sends, keeps it running")
    terminal.send(ctrl("b"))
    terminal.idle("job 1 running", "done")
    assert "use port 81" in terminal.request(1).text
    terminal.send(ctrl("d"))
    terminal.expect("Leaving stops 1 job", "1 $ sleep 60 · running")
    terminal.send("2")
    terminal.expect(" 1 job ─")
    terminal.say("/quit")
    terminal.expect("Stop it and exit")
    terminal.send(ENTER)
    assert terminal.wait() == 0 and "Stopped job 1: sleep 60" in terminal.text
    chat(args=["-c"]).expect("job 1 · no result")


def test_a_subagent_is_followed_live_and_opened_again_after_a_resume(chat, project):
    steps = use("bash", command=f"{AWAIT_GO}; echo found$((1+1))"), say("Its report."), say("All done.")
    terminal = chat(use("task", prompt="look around", read_only=False), *steps, args=["go on"])
    terminal.expect("/jobs follows the task", "bash until")
    terminal.say("/jobs")
    terminal.expect("enter opens")
    terminal.send(ENTER)
    terminal.expect("o unfolds output", "› look around", "$ until")
    (project / "go").touch()
    terminal.expect("│ found2", "Its report.", " done ─")
    terminal.send(ESC)
    terminal.expect_gone("o unfolds output")
    terminal.idle("All done.")
    terminal.send(ctrl("d"))
    terminal.wait()
    resumed = chat(args=["-c"])
    resumed.say("/jobs")
    resumed.expect("enter opens")
    resumed.send(ENTER)
    resumed.expect("› look around", "│ found2")


def test_an_end_that_the_model_waited_for_is_told_once_and_a_hidden_one_never(chat):
    start = use("bash", command="sleep 0.6", background=True)
    terminal = chat(start, use("job", id=1, wait=9), say("Seen."), args=["go on"])
    terminal.idle("Seen.", "job 1 · exit 0")
    terminal.say(f"!!echo PRIVATE; {AWAIT_GO}")
    terminal.expect("keeps it running")
    terminal.send(ctrl("b"))
    terminal.idle("job 2 running")
    terminal.say("!touch go")
    terminal.idle("Job 2 finished")
    terminal.say("next")
    assert "PRIVATE" not in (sent := terminal.request(3).text) and "Job 1 finished" not in sent
    terminal.idle("done")
    terminal.send(ctrl("d"))
    terminal.wait()
    assert "✗" not in chat(args=["-c"]).expect("job 1 · exit 0", "job 2 · no result")


def test_a_jobs_report_holds_no_secret(chat, project):
    key = "sk-ant-api03-" + "Zq7x" * 12
    (project / "leak").write_text(f"key={key}\n")
    job = use("bash", command=f"{AWAIT_GO}; cat leak", background=True)
    terminal = chat(job, say("Started."), args=["go on"], env={"ANTHROPIC_API_KEY": key})
    terminal.idle("Started.")
    (project / "go").touch()
    assert key not in terminal.expect("Job 1 finished", "key=")
    terminal.say("next")
    assert "key=" in (sent := terminal.request(2).text) and key not in sent


def test_a_chat_in_a_worktree_says_how_to_merge_and_resume(chat, project):
    trees = commit_project(project)
    work = use("bash", command="echo new > a.txt && git commit -qam work")
    terminal = chat(work, say("Committed."), args=["--worktree", "side", "do it"], columns=200)
    terminal.idle("Committed.")
    terminal.send(ctrl("d"))
    assert terminal.wait() == 0
    terminal.expect("Resume: pi chat --worktree side --session", "1 unmerged commit", "merge pi/side")
    assert (project / "a.txt").read_text() == "old\n" and (trees / "side/a.txt").read_text() == "new\n"
