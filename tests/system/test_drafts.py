import subprocess
import sys

from pi_core.system.files import is_abandoned, replacing
from pi_core.undo.recovery import settle_after_kill
from pi_core.undo.steps import Saved

KILLED_WRITER = """
import os, sys
from pi_core.system.files import replacing
with replacing(os.fsencode(sys.argv[1])):
    os._exit(9)
"""


def test_a_killed_writers_draft_goes_however_late_it_was_made_and_a_live_ones_stays(tmp_path):
    target = tmp_path / "files/a.txt"
    target.parent.mkdir()
    subprocess.run([sys.executable, "-c", KILLED_WRITER, target])
    (dead,) = target.parent.iterdir()
    with replacing(target):
        settle_after_kill(bytes(target.parent), None, [Saved(b"a.txt", None)], last_alive=0)
        (live,) = target.parent.iterdir()
        assert live != dead and not is_abandoned(live)
