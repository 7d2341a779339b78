"""A set that is open in the app. All that the user chose is in its project: this only holds work, and its results."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from tts_datacheck.api import DatacheckError, FixOptions, ScanOptions, Workspace, as_message, sets
from tts_datacheck.api.sets import Checked, Fix, Project, View
from tts_datacheck.app.jobs import Job

_CHANGED = "Your files or settings have changed since this page was made, so nothing was done. Reload it."


@dataclass(frozen=True)
class Planned:
    """A plan or a repair, with what it rests on."""

    fix: Fix
    check: int
    digest: str

    @property
    def name(self) -> str:
        return f"{self.check}-{self.digest}"


class OpenSet:
    def __init__(self, name: str, project: Project) -> None:
        assert project.options.target
        self.name, self.target, self._opened = name, project.options.target, project
        self.folder = sets.survey.starting_folder(self.target)  # what paths in messages count from
        self.checked: Checked | None = None  # it may be out of date, which `view` tells
        self.job: Job | None = None
        self._planned: Planned | None = None
        self._starting = threading.Lock()

    @property
    def project(self) -> Project:
        return sets.load(self._opened)

    @property
    def running(self) -> Job | None:
        return self.job if self.job and not self.job.finished.is_set() else None

    @property
    def workspace(self) -> Workspace:
        job = self.running or Job("")
        return Workspace(cwd=self.folder, on_progress=job.report, cancelled=job.cancelled.is_set, allows_processes=True)

    def view(self) -> View | None:
        """None unless the last check is of the files and the options as they now are."""
        checked, project = self.checked, self.project
        return View(checked, project) if checked and checked.is_current(project) else None

    def last_view(self) -> View:
        """For playing and deciding, which hold for a row even if other rows have changed."""
        if self.checked is None:
            raise DatacheckError("Check the set first.")
        return View(self.checked, self.project)

    def plan_for(self, view: View) -> Planned | None:
        planned = self._planned
        return planned if planned and (planned.check, planned.digest) == (view.checked.number, view.digest) else None

    def failure(self, step: str) -> tuple[str, ...]:
        """Of the last work, on the page of its step."""
        return self.job.failure if self.job and (self.checked is None or step == self.job.step) else ()

    def check(self, options: ScanOptions | None = None, repair: FixOptions | None = None) -> None:
        def work() -> None:
            self._opened = sets.choose(self.project, options, repair)
            self._check()

        self._start(Job("Preparing your recordings" if self._opened.from_recordings else "Checking your set"), work)

    def repair(self, options: FixOptions, plan: str | None) -> None:
        """`plan` names the one that the user saw."""
        view = self.view()
        planned = view and self.plan_for(view)
        if not options.dry_run and (view is None or plan not in (None, planned and planned.name)):
            raise DatacheckError(_CHANGED)
        title = "Working out the repair" if options.dry_run else "Repairing your set"
        self._start(Job(title, "repair", changes_files=options.apply), lambda: self._repair(options))

    def undo(self) -> None:
        def work() -> None:
            sets.undo(self.project, self.workspace)
            self._check()

        self._start(Job("Restoring your files", changes_files=True), work)

    def _start(self, job: Job, work: Callable[[], None]) -> None:
        with self._starting:
            if self.running:
                title = as_message(self.running.title)
                raise DatacheckError("Other work is running ({title}). Wait for it to finish, or stop it.", title=title)
            self.job = job
        job.start(work)

    def _check(self) -> View:
        self.checked = None  # should this check fail, the last says nothing about the set
        self.checked = sets.check(self.project, self.workspace)
        self.folder = self.checked.source.root if not self.checked.prepared else self.folder
        return self.last_view()

    def _repair(self, options: FixOptions) -> None:
        self._planned = None
        self._opened = sets.choose(self.project, repair=options)
        view = self.view() or self._check()
        digest, run = view.digest, FixOptions(dry_run=options.dry_run, apply=options.apply)
        fix = sets.repair_set(view.project, replace(run, allow_large_drop=options.allow_large_drop), self.workspace)
        if not fix.dry_run:
            view = self._check()
        self._planned = Planned(fix, view.checked.number, view.digest if fix.applied else digest)
