"""A receipt in words, which are the same in every front end."""

from typing import Literal, NamedTuple

from pi_cli.render.plain import counted, one_line
from pi_core.agent.receipt import FileTally, Receipt, Verification

LISTED_FILES = 8
NAMED_FILES = 3
COMMAND_CHARACTERS = 160


class Finding(NamedTuple):
    mark: str
    text: str
    role: Literal["muted", "success", "warning", "error"]  # its style in a theme


def total_of(receipt: Receipt) -> FileTally:
    """Its `path` is that of the only file, or else their number."""
    files = receipt.files
    name = files[0].path if len(files) == 1 else counted(len(files), "file")
    return FileTally(name, sum(file.added for file in files), sum(file.removed for file in files))


def findings(receipt: Receipt) -> list[Finding]:
    found = [_verdict(test, " earlier") for test in receipt.earlier_failures]
    if receipt.last_test is None:
        found.append(Finding("·", "No test or check was seen", "muted"))
    else:
        found.append(_verdict(receipt.last_test))
        if later := receipt.changed_after:
            names = ", ".join(later) if len(later) <= NAMED_FILES else counted(len(later), "file")
            found.append(Finding("!", one_line(f"Changed after it: {names}"), "warning"))
        elif receipt.is_complete and receipt.files:
            found[-1] = found[-1]._replace(text=f"{found[-1].text} · nothing changed after it")
    if not receipt.is_complete:
        found.append(Finding("!", "Other files may have changed where pi could not see it", "warning"))
    if receipt.attempt > 1:
        found.append(Finding("·", f"This was try {receipt.attempt}", "muted"))
    return found


def _verdict(test: Verification, when: str = "") -> Finding:
    command = one_line(test.command)
    if len(command) > COMMAND_CHARACTERS:  # what hides a result stands at the end
        command = f"{command[: COMMAND_CHARACTERS // 2]} … {command[-COMMAND_CHARACTERS // 2 :]}"
    subject = f"{'Check ' if test.is_check else ''}`{command}`"
    if test.result == "passed":
        return Finding("✓", f"{subject} passed", "success")
    if test.result == "failed":
        status = f" (exit {test.exit_code})" if test.exit_code else ""
        return Finding("✗", f"{subject} failed{when}{status}", "error")
    why = "was not seen to finish" if test.exit_code is None else "hid the result, so it was not seen to pass"
    return Finding("?", f"{subject} {why}", "warning")


def receipt_lines(receipt: Receipt) -> list[str]:
    """As plain text."""

    def tally(file: FileTally) -> str:
        return f"{one_line(file.path)} +{file.added} -{file.removed}"

    files = receipt.files
    lines = [f"Changed {tally(total_of(receipt))}" if files else "No file changed"]
    if len(files) > 1:
        lines += [f"  {tally(file)}" for file in files[:LISTED_FILES]]
    if len(files) > LISTED_FILES:
        lines.append(f"  … {len(files) - LISTED_FILES:,} more")
    return lines + [f"{finding.mark} {finding.text}" for finding in findings(receipt)]


def receipt_markdown(receipt: Receipt) -> str:
    """As a block of code, so that no path or command counts as markup. No line of it can close the fence."""
    return "\n\n```text\n{}\n```\n\n".format("\n".join(receipt_lines(receipt)))
