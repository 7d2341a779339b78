"""The app's addresses. A GET shows a page and starts nothing. A POST takes JSON, and answers where to go next."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from tts_datacheck.api import DatacheckError, Message, ScanOptions, Workspace, describe_failure, limits, sentences, sets
from tts_datacheck.api.sets import Patch, survey
from tts_datacheck.app import forms, pages, places
from tts_datacheck.app.project import Project
from tts_datacheck.app.session import Recent, Session, recent_sets, remembered

_ROUTES: list[Route] = []
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Visit:
    """One request, with its body read."""

    def __init__(self, request: Request, body: bytes) -> None:
        self.session: Session = request.app.state.session
        self.parameters, self.body = request.path_params, body
        # A folder's name need not be UTF-8.
        self.query = dict(parse_qsl(request.url.query, errors=sys.getfilesystemencodeerrors()))

    @property
    def form(self) -> dict[str, str]:
        return msgspec.json.decode(self.body, type=dict[str, str])

    @property
    def project(self) -> Project:
        if self.parameters["name"] not in self.session.projects:
            raise DatacheckError("This set is not open. Choose it again.")
        return self.session.projects[self.parameters["name"]]

    def go(self, page: str, project: Project | None = None) -> Response:
        return JSONResponse({"go": f"{pages.address(self.session, project or self.project)}/{page}"})


Handler = Callable[[Visit], Response]


def route(method: str, path: str, as_page: bool = False) -> Callable[[Handler], Handler]:
    """The handler runs in a thread. Whatever stops it becomes a sentence, on a page or for a page's script."""

    def register(handler: Handler) -> Handler:
        def answer(visit: Visit) -> Response:
            try:
                return handler(visit)
            except msgspec.DecodeError as error:
                return JSONResponse(
                    {"error": Message("The page sent something that cannot be used: {error}.", error=error)}, 400
                )
            except BaseException as error:  # Polars' panics are not Exceptions
                if as_page:
                    return pages.render("trouble.html", visit.session, status=400, failure=describe_failure(error))
                return JSONResponse({"error": forms.prose(sentences(*describe_failure(error))).striptags()}, 400)

        async def endpoint(request: Request) -> Response:
            if int(request.headers.get("content-length", 0)) > limits.STORED_BYTES:
                return JSONResponse({"error": "That is more than datacheck can take at once."}, 413)
            return await run_in_threadpool(answer, Visit(request, await request.body()))

        _ROUTES.append(Route(path, endpoint, methods=[method]))
        return handler

    return register


def application(session: Session) -> Starlette:
    def no_such_page(request: Request, error: Exception) -> Response:
        return pages.render("trouble.html", session, status=404, failure=("There is no such page.",))

    app = Starlette(routes=[Mount(session.base, routes=_ROUTES)], exception_handlers={HTTPException: no_such_page})
    app.state.session = session
    return app


@route("GET", "/assets/{file}")
def assets(visit: Visit) -> Response:
    name = visit.parameters["file"]
    if name not in pages.BUNDLES:
        return Response(status_code=404)
    return Response("".join(map(pages.asset, pages.BUNDLES[name])), media_type=_TYPES[Path(name).suffix])


@route("GET", "/", as_page=True)
def start(visit: Visit) -> Response:
    return found(visit) if visit.session.folder else choose(visit)


@route("GET", "/choose", as_page=True)
def choose(visit: Visit) -> Response:
    folder, inside = Path.home(), []
    failure: tuple[str, ...] = ()
    try:
        folder = (
            places.typed_path(visit.query["folder"]) if "folder" in visit.query else visit.session.folder or Path.cwd()
        )
        folder = folder if folder.is_dir() else folder.parent
        inside = places.subfolders(folder)
    except (DatacheckError, OSError) as error:
        failure = describe_failure(error)
    values: dict[str, Any] = {
        "folder": folder,
        "inside": inside,
        "usual": places.usual_folders(),
        "recent": recent_sets(),
    }
    return pages.render("choose.html", visit.session, failure=failure, **values)


@route("GET", "/found", as_page=True)
def found(visit: Visit) -> Response:
    try:
        place = places.typed_path(visit.query.get("folder") or str(visit.session.folder or ""))
    except DatacheckError:
        return choose(visit)
    candidates = survey.survey(place)
    earlier = {
        item.path: remembered(Recent(item.path, item.kind is survey.CandidateKind.RECORDINGS)) for item in candidates
    }
    return pages.render("found.html", visit.session, place=place, candidates=candidates, earlier=earlier)


@route("POST", "/open")
def open_set(visit: Visit) -> Response:
    form = visit.form
    chosen = Recent(places.typed_path(form.get("target", "")), bool(form.get("from_recordings")))
    if chosen.from_recordings and form.get("trainer") == "":
        raise DatacheckError("Choose the trainer first: the clips are cut to the lengths that it takes.")
    return visit.go("check", visit.session.open(chosen, forms.given_options(form, chosen.target.parent)))


@route("POST", "/quit")
def quit_app(visit: Visit) -> Response:
    visit.session.quit()
    return JSONResponse({"closed": True})


@route("GET", "/explain", as_page=True)
@route("GET", "/set/{name}/explain", as_page=True)
def ask_for_log(visit: Visit) -> Response:
    return pages.render("explain.html", visit.session, visit.project if visit.parameters else None)


@route("POST", "/explain")
@route("POST", "/set/{name}/explain")
def explain_log(visit: Visit) -> Response:
    log, project = visit.form.get("log", ""), visit.project if visit.parameters else None
    if not 0 < len(log.strip()) <= limits.LOG_BYTES:
        raise DatacheckError("Paste the last part of what the trainer printed, with the error in it.")
    with (project.workspace if project else Workspace()).entered():
        found = sets.explain_log(log, project.checked if project else None)
    page = pages.render("causes.html", visit.session, project, **found)
    return JSONResponse({"answer": bytes(page.body).decode()})


def _show(
    visit: Visit, step: str, template: str, values: Callable[[Project], dict[str, Any]] = lambda project: {}
) -> Response:
    """A page of results, unless they are still to come."""
    project = visit.project
    state, job, checked = pages.state_of(project), project.running, project.checked
    shared: dict[str, Any] = {"step": step, "state": state, "checked": checked, "failure": project.failure(step)}
    if job:
        return pages.render("working.html", visit.session, project, job=job, **shared)
    with project.workspace.entered():
        shared |= sets.repairs_in_place(project.out)
        if checked is None and step != "settings":
            return pages.render("unchecked.html", visit.session, project, **shared)
        return pages.render(
            template, visit.session, project, scan=checked and checked.scan, **shared, **values(project)
        )


@route("GET", "/set/{name}/check", as_page=True)
def show_check(visit: Visit) -> Response:
    return _show(visit, "check", "check.html", lambda project: project.require_checked().overview())


@route("GET", "/set/{name}/review", as_page=True)
def show_review(visit: Visit) -> Response:
    def values(project: Project) -> dict[str, Any]:
        checked = project.require_checked()
        facts = sets.page.review_facts(checked.scan) | {
            "decision_file": checked.decision_file.path.parent.name,
            "fillsWindow": True,
        }
        aside = checked.set_aside_by(project.fix) if project.fix and not project.fix.applied else {}
        return {"page": facts | {"aside": aside, "aboutAside": "The last repair left it out."}}

    return _show(visit, "review", "rows.html", values)


@route("GET", "/set/{name}/repair", as_page=True)
def show_repair(visit: Visit) -> Response:
    return _show(visit, "repair", "plan.html", lambda project: {"in_app": True})


@route("GET", "/set/{name}/train", as_page=True)
def show_training(visit: Visit) -> Response:
    return _show(visit, "train", "train.html")


@route("GET", "/set/{name}/settings", as_page=True)
def show_settings(visit: Visit) -> Response:
    return _show(visit, "settings", "settings.html")


@route("GET", "/set/{name}/state")
def state(visit: Visit) -> Response:
    return JSONResponse(pages.state_of(visit.project))


@route("POST", "/set/{name}/check")
def check(visit: Visit) -> Response:
    project = visit.project
    options = ScanOptions.of(vars(project.choices.options) | forms.given_options(visit.form, project.folder))
    project.check(options, forms.with_speaker(project.choices.repair, visit.form))
    return visit.go("check")


@route("POST", "/set/{name}/repair")
def repair(visit: Visit) -> Response:
    visit.project.repair(forms.repair_options(visit.form, visit.project.folder))
    return visit.go("repair")


@route("POST", "/set/{name}/undo")
def undo(visit: Visit) -> Response:
    visit.project.undo()
    return visit.go("check")


@route("POST", "/set/{name}/stop")
def stop(visit: Visit) -> Response:
    if job := visit.project.running:
        job.cancelled.set()
    return JSONResponse({})


@route("GET", "/set/{name}/decisions")
def decisions(visit: Visit) -> Response:
    decision_file = visit.project.require_checked().decision_file
    return Response(
        msgspec.json.encode({"stamp": decision_file.stamp, "rows": decision_file.read()}), media_type="application/json"
    )


class _Deciding(msgspec.Struct):
    decision_file: str
    patches: list[Patch]


@route("POST", "/set/{name}/decisions")
def decide(visit: Visit) -> Response:
    given, job, checked = msgspec.json.decode(visit.body, type=_Deciding), visit.project.running, visit.project.checked
    if (job and job.changes_files) or not checked or given.decision_file != checked.decision_file.path.parent.name:
        raise DatacheckError("Your files are being changed, or were, in another tab. Reload, and decide that again.")
    before, after = checked.decision_file.change(given.patches)
    return JSONResponse({"before": before, "after": after})


@route("GET", "/set/{name}/audio/{check:int}/{row:int}")
def audio(visit: Visit) -> Response:
    """By a row's number, so that no request can name a file."""
    checked = visit.project.require_checked()
    if checked.number != visit.parameters["check"]:
        raise DatacheckError("The set was checked again. Reload this page.")
    return Response(checked.sound(visit.parameters["row"]), media_type="audio/wav")


@route("GET", "/set/{name}/report.html", as_page=True)
def offline_report(visit: Visit) -> Response:
    project = visit.project
    path = sets.write_report(project.require_checked(), project.out, Workspace(cwd=project.folder))
    return FileResponse(path, filename="datacheck-report.html")
