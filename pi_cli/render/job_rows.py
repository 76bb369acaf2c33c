"""Keeps the row of the call that began a job true to how that job is doing."""

from collections.abc import Collection

from pi_cli.render.calls import CallView
from pi_cli.render.entries import CallGroup
from pi_core.agent.job_end import JobEnd


class JobRows:
    def __init__(self) -> None:
        self._rows: dict[int, tuple[CallView, CallGroup]] = {}  # of the jobs that run, by id

    def note_result(self, call: CallView, row: CallGroup) -> None:
        """A call that has ended may have begun a job, or have seen one end."""
        if end := JobEnd.recorded_in(call.result.details):
            self.end(end.id, end)
        elif job_id := call.job:
            self.end(job_id, None)  # ids begin again when a session is resumed
            self._rows[job_id] = (call, row)

    def end(self, job_id: int, end: JobEnd | None) -> None:
        if found := self._rows.pop(job_id, None):
            call, row = found
            call.end_job(end)
            row.changed()

    def end_all_but(self, running: Collection[int]) -> None:
        for job_id in self._rows.keys() - running:
            self.end(job_id, None)
