"""A set that is open in the app: its options, its latest results, and the work on it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from tts_datacheck import api
from tts_datacheck.api import DatacheckError, FixOptions, ScanOptions, Workspace, as_message, sets, storage
from tts_datacheck.api.sets import Checked, DecisionFile, Fix
from tts_datacheck.app.jobs import Job

RECORD = "datacheck-app.json"


class Choices(storage.Record, frozen=True):
    """What the user chose for one set. It lies in the set's folder of output."""

    WHAT = "record of the app"
    ADVICE = "Delete it, and choose the set again."
    options: ScanOptions
    repair: FixOptions = FixOptions()
    from_recordings: bool = False  # the target is to be cut into clips first


class Project:
    def __init__(self, name: str, out: Path, choices: Choices) -> None:
        assert choices.options.target
        self.name, self.out, self.choices, self.target = name, out, choices, choices.options.target
        self.folder = sets.survey.starting_folder(self.target)  # what paths in messages count from
        self.checked: Checked | None = None
        self.fix: Fix | None = None  # the latest repair or plan
        self.written: Fix | None = None  # the latest repair
        self.job: Job | None = None
        self._decisions_of_fix = self._decisions_written = ""  # the decision file's stamps
        self._starting = threading.Lock()

    @property
    def running(self) -> Job | None:
        return self.job if self.job and not self.job.finished.is_set() else None

    @property
    def fix_is_current(self) -> bool:
        return bool(self.fix and self.checked and self._decisions_of_fix == self.checked.decision_file.stamp)

    @property
    def has_unused_decisions(self) -> bool:
        """Whether the set that would be trained on lacks any."""
        decision_file = self.require_checked().decision_file
        if self.written:
            return self._decisions_written != decision_file.stamp
        return any(item.mark == "drop" or item.new_text is not None or item.cuts for item in decision_file.read())

    def failure(self, step: str) -> tuple[str, ...]:
        """Of the last work, on the page of its step."""
        return self.job.failure if self.job and (self.checked is None or step == self.job.step) else ()

    @property
    def workspace(self) -> Workspace:
        job = self.running or Job("")
        return Workspace(cwd=self.folder, on_progress=job.report, cancelled=job.cancelled.is_set, allows_processes=True)

    def require_checked(self) -> Checked:
        if self.checked is None:
            raise DatacheckError("Check the set first.")
        return self.checked

    def check(self, options: ScanOptions, repair: FixOptions | None = None) -> None:
        def work() -> None:
            earlier = self.choices
            self._choose(options=options, repair=repair or earlier.repair)
            if replace(options, listen=False) != replace(earlier.options, listen=False) or self._recuts(earlier):
                self.checked = None  # should this check fail, the last says nothing about these options
            self._check()
            self.fix = self.written = None

        self._start(Job("Preparing your recordings" if self.choices.from_recordings else "Checking your set"), work)

    def repair(self, options: FixOptions) -> None:
        title = "Working out the repair" if options.dry_run else "Repairing your set"
        self._start(Job(title, "repair", changes_files=options.apply), lambda: self._repair(options))

    def undo(self) -> None:
        self._start(Job("Restoring your files", changes_files=True), self._undo)

    def _start(self, job: Job, work: Callable[[], None]) -> None:
        with self._starting:
            if self.running:
                title = as_message(self.running.title)
                raise DatacheckError("Other work is running ({title}). Wait for it to finish, or stop it.", title=title)
            self.job = job
        job.start(work)

    def _choose(self, **changes: object) -> None:
        self.choices = msgspec.structs.replace(self.choices, **changes)
        with api.explained():
            storage.write_record(self.out / RECORD, self.choices)

    def _recuts(self, earlier: Choices) -> bool:
        """Whether another speaker's recordings are now meant."""
        return earlier.from_recordings and earlier.repair.speaker != self.choices.repair.speaker

    def _check(self) -> None:
        options = replace(self.choices.options, out=self.out)
        if self.choices.from_recordings:
            self.checked = sets.check_recordings(options, self.choices.repair.speaker, self.out, self.workspace)
        else:
            self.folder = sets.root_of(options, self.workspace)
            self.checked = sets.check_set(options, self.out, self.workspace)
        if self.checked.needs_buckets:
            self._choose(repair=replace(self.choices.repair, rebucket=True))

    def _repair(self, options: FixOptions) -> None:
        checked = self.require_checked()
        if DecisionFile.of(self.out) != checked.decision_file:
            raise DatacheckError("Another datacheck has changed this set. Check it again.")
        earlier = self.choices
        self._choose(repair=replace(options, dry_run=False, apply=False))
        if self._recuts(earlier):
            self.checked = None
            self._check()
        stamp = checked.decision_file.stamp
        self.fix = sets.repair_set(checked, options, self.out, self.workspace)
        self._decisions_of_fix = DecisionFile.of(self.out).stamp if self.fix.applied else stamp
        if not self.fix.dry_run:
            self.written, self._decisions_written = self.fix, self._decisions_of_fix
        if self.fix.applied:
            self.checked = None
            self._check()

    def _undo(self) -> None:
        undone = DecisionFile.of(self.out)
        with self.workspace.entered():
            api.undo(self.out)
        self.checked = self.fix = self.written = None
        DecisionFile.of(self.out).take_over(undone)
        self._check()
