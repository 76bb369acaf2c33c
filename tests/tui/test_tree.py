import json
import random
import re

from pi_cli.tui.tree_layout import TreeLayout
from pi_core.log.entries import Entry
from tests.support.terminal import DOWN, ESC, LEFT, RIGHT, TAB, UP, ctrl
from tests.support.wire import say, use


def test_every_shown_entry_has_one_row_under_its_parent_or_is_counted_in_a_fold():
    rng = random.Random(1)
    for _ in range(200):
        entries = []
        for number in range(rng.randrange(40)):
            entries.append(Entry(id=str(number), parent_id=rng.choice([None, *(e.id for e in entries[-4:])])))
        shown = {entry.id for entry in entries if rng.random() < 0.7}
        layout = TreeLayout(entries, lambda entry, shown=shown: entry.id in shown)
        seen = [None]
        for row in layout.rows():
            assert row.parent_id == layout.nearest.get(row.entry.parent_id) and row.parent_id in seen
            seen.append(row.entry.id)
        assert sorted(seen[1:]) == sorted(shown)
        folded = layout.rows({entry.id for entry in entries if rng.random() < 0.2})
        assert sum(1 + row.folded_rows for row in folded) == len(shown)


def test_branches_are_drawn_folded_filtered_labelled_and_entered(chat, home):
    steps = say("Ready."), use("bash", command="echo probe"), say("Apples."), say("Pears.")
    terminal = chat(*steps, args=["first"], columns=60, rows=20)
    terminal.idle("Ready.")
    terminal.say("second")
    terminal.idle("Apples.")
    terminal.say("/tree")
    terminal.expect("› you second", "$ echo probe")
    terminal.say("")
    terminal.expect_gone("── Tree")
    terminal.say(" try")
    terminal.idle("Pears.")
    terminal.say("/tree")
    terminal.expect("├ you second", "│ pi Apples.", "› └ you second try", "now")
    terminal.send(UP + ctrl("l") + "dropped" + ESC)
    terminal.expect("Tree · messages", "› │ pi Apples.")
    terminal.say(ctrl("l") + "fruit")
    terminal.expect("[fruit] pi Apples.")
    terminal.send(LEFT)
    assert "[fruit]" not in terminal.expect("› ├ ▸ 2 more · you second")
    terminal.send(RIGHT + TAB)
    assert "echo probe" not in terminal.expect("without tools", "[fruit]")
    terminal.send(TAB + TAB)
    terminal.expect("labelled", "1/1")
    terminal.send(TAB)
    terminal.expect("every entry")
    terminal.send(TAB + "nowhere" + DOWN + LEFT + ctrl("l"))
    terminal.expect("nothing matches")
    terminal.say(ctrl("e") + ctrl("u") + "FRUIT")
    assert "Pears." not in terminal.idle("Apples.", "context")
    (file,) = home.rglob("*_*.jsonl")
    entries = [json.loads(line) for line in file.read_text().splitlines()]
    (label,) = (entry for entry in entries if entry["type"] == "label")
    (target,) = (entry for entry in entries if entry["id"] == label["targetId"])
    assert label["label"] == "fruit" and target["message"]["content"][0]["text"] == "Apples."
    terminal.say("/tree ready")
    terminal.expect("1/1")
    terminal.say("")
    assert "by whole prompts" not in terminal.idle("Ready.", "context")


def test_upstreams_tree_keys_work_and_captions_have_no_markup(chat, config):
    keys = {"editLabel": "shift+l", "toggleLabelTimestamp": "shift+t", "filter.userOnly": "ctrl+u"}
    keys |= {"filter.cycleBackward": "ctrl+o", "foldOrUp": "ctrl+b"}
    (config / "keybindings.json").write_text(json.dumps({f"app.tree.{id}": key for id, key in keys.items()}))
    terminal = chat(say("# Plan\n\n1. **Fix** `total`"), args=["first"])
    assert "no action" not in terminal.idle("Fix total")
    terminal.say("/tree")
    terminal.expect("pi Plan 1. Fix total", "ctrl+b/→ fold", "L label")
    terminal.say("L" + "gone" + ctrl("u") + "LT")
    terminal.expect("[LT] you first")
    terminal.send("T" + ctrl("u"))
    assert re.search(r"\[LT · \w+ \d\d \d\d:\d\d\]", terminal.expect("your prompts", "[LT · "))
    terminal.send(ctrl("u") + ctrl("o") + ctrl("b"))
    terminal.expect("every entry", "more · ")


def test_the_conversation_goes_on_from_the_middle_of_a_prompts_work(chat):
    terminal = chat(use("bash", command="echo probe"), say("Apples."), say("Pears."), args=["first"])
    terminal.idle("Apples.")
    terminal.say("/tree apples")
    terminal.say("")
    terminal.expect("You are there already")
    terminal.say("/tree")
    terminal.say(TAB * 4 + "pi bash")  # the call, without its result
    terminal.expect("by whole prompts")
    terminal.say("on")
    terminal.idle("Pears.")
    assert "Apples." not in terminal.request(2).text
