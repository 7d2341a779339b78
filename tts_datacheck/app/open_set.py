"""A set that is open in the app. All that the user chose is in its project: this only holds work, and its results."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tts_datacheck.api import DatacheckError, FixOptions, ScanOptions, Workspace, as_message, describe_failure, sets
from tts_datacheck.api.outlook import Outlook, Planned
from tts_datacheck.api.sets import Checked, Project, View
from tts_datacheck.app.jobs import Job

_CHANGED = "Your files or settings have changed since this page was made, so nothing was done. Reload it."


class OpenSet:
    def __init__(self, name: str, project: Project) -> None:
        assert project.options.target
        self.name, self.target, self._opened = name, project.options.target, project
        self.folder = sets.survey.starting_folder(self.target)  # what paths in messages count from
        self.checked: Checked | None = None  # it may be out of date, which `view` tells
        self.job: Job | None = None
        self._planned: Planned | None = None
        self._packed: dict[tuple[int, str], Path] = {}  # the last archive, by its check and what that rested on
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
        return Workspace(
            cwd=self.folder, on_progress=job.report, cancelled=job.cancelled.is_set, keeps_planned_clips=True
        )

    def view(self) -> View | None:
        """None unless the last check is of the files and the options as they now are."""
        checked, project = self.checked, self.project
        return View(checked, project) if checked and checked.is_current(project) else None

    def last_view(self) -> View:
        """For playing and deciding, which hold for a row even if other rows have changed."""
        if self.checked is None:
            raise DatacheckError("Check the set first.")
        return View(self.checked, self.project)

    def outlook(self, view: View) -> Outlook:
        planned = self._planned
        return Outlook(view, planned if planned and planned.check == view.checked.number else None)

    def failure(self, step: str) -> tuple[str, ...]:
        """Of the last work, on the page of its step."""
        return self.job.failure if self.job and (self.checked is None or step == self.job.step) else ()

    def check(self, options: ScanOptions | None = None, repair: FixOptions | None = None) -> None:
        def work() -> None:
            self._opened = sets.choose(self.project, options, repair)
            self._look_ahead(self._check(options))

        self._start(Job("Preparing your recordings" if self._opened.from_recordings else "Checking your set"), work)

    def repair(self, options: FixOptions, plan: str | None) -> None:
        """`plan` names the one that the user saw."""
        view = self.view()
        planned = view and self.outlook(view).planned
        if not options.dry_run and (view is None or plan not in (None, planned and planned.name)):
            raise DatacheckError(_CHANGED)
        title = "Working out the repair" if options.dry_run else "Repairing your set"
        self._start(Job(title, "repair", changes_files=options.apply), lambda: self._repair(options))

    def pack(self) -> None:
        view = self.view()
        if view is None or not self.outlook(view).can_train:
            raise DatacheckError(_CHANGED)

        def work() -> None:
            self._packed = {(view.checked.number, view.digest): view.pack(self.workspace)}

        self._start(Job("Packing your set", "train"), work)

    def archive(self, view: View) -> Path | None:
        path = self._packed.get((view.checked.number, view.digest))
        return path if path and path.is_file() else None

    def undo(self) -> None:
        def work() -> None:
            sets.undo(self.project, self.workspace)
            self._look_ahead(self._check())

        self._start(Job("Restoring your files", changes_files=True), work)

    def _start(self, job: Job, work: Callable[[], None]) -> None:
        with self._starting:
            if self.running:
                title = as_message(self.running.title)
                raise DatacheckError("Other work is running ({title}). Wait for it to finish, or stop it.", title=title)
            self.job = job
        job.start(work)

    def _check(self, run: ScanOptions | None = None) -> View:
        self.checked = None  # should this check fail, the last says nothing about the set
        self.checked = sets.check(self.project, self.workspace, run)
        self.folder = self.checked.source.root if not self.checked.prepared else self.folder
        return self.last_view()

    def _look_ahead(self, view: View) -> None:
        """So that Check promises only what the repair will do."""
        if Outlook(view).needs_plan:
            self._plan(view, replace(view.options, dry_run=True))

    def _plan(self, view: View, options: FixOptions) -> None:
        planned = Planned(check=view.checked.number, digest=view.digest, options=options)
        try:
            self._planned = replace(planned, fix=sets.repair_set(view.project, options, self.workspace))
        except DatacheckError as error:
            if self.workspace.cancelled():
                raise
            self._planned = replace(planned, refusal=describe_failure(error))

    def _repair(self, options: FixOptions) -> None:
        self._planned = None
        self._opened = sets.choose(self.project, repair=options)
        view = self.view() or self._check()
        if options.dry_run:
            self._plan(view, options)
            return
        digest, fix = view.digest, sets.repair_set(view.project, options, self.workspace)
        view = self._check()
        digest = view.digest if fix.applied else digest
        options = replace(view.project.repair, allow_large_drop=options.allow_large_drop)
        self._planned = Planned(check=view.checked.number, digest=digest, options=options, fix=fix)
