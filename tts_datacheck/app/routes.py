"""The app's addresses. A GET shows a page and starts nothing. A POST takes JSON, and answers where to go next."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from tts_datacheck.api import DatacheckError, Message, Workspace, describe_failure, limits, localised, sentences, sets
from tts_datacheck.api.sets import Patch, RowKey, View, survey
from tts_datacheck.app import forms, pages, places
from tts_datacheck.app.open_set import OpenSet
from tts_datacheck.app.session import Recent, Session, recent_sets, remembered

_ROUTES: list[Route] = []
_STEPS = ("check", "review", "repair", "train")
_ABOUT_ASIDE = "The repair leaves it out."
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
    def opened(self) -> OpenSet:
        if self.parameters["name"] not in self.session.sets:
            raise DatacheckError("This set is not open. Choose it again.")
        return self.session.sets[self.parameters["name"]]

    def go(self, page: str, opened: OpenSet | None = None) -> Response:
        return JSONResponse({"go": f"{pages.address(self.session, opened or self.opened)}/{page}"})


Handler = Callable[[Visit], Response]


def route(method: str, path: str, as_page: bool = False) -> Callable[[Handler], Handler]:
    """The handler runs in a thread. Whatever stops it becomes a sentence, on a page or for a page's script."""

    def register(handler: Handler) -> Handler:
        def answer(visit: Visit) -> Response:
            try:
                return handler(visit)
            except msgspec.DecodeError as error:
                return JSONResponse(
                    {"error": localised(Message("The page sent something that cannot be used: {error}.", error=error))},
                    400,
                )
            except BaseException as error:  # Polars' panics are not Exceptions
                if as_page:
                    return pages.render("trouble.html", visit.session, status=400, failure=describe_failure(error))
                return JSONResponse({"error": forms.prose(sentences(*describe_failure(error))).striptags()}, 400)

        async def endpoint(request: Request) -> Response:
            if int(request.headers.get("content-length", 0)) > limits.STORED_BYTES:
                return JSONResponse({"error": localised("That is more than datacheck can take at once.")}, 413)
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
    typed = visit.query.get("folder", "")
    try:
        folder = (
            places.typed_path(visit.query["folder"]) if "folder" in visit.query else visit.session.folder or Path.cwd()
        )
        folder = folder if folder.is_dir() else folder.parent
        inside = places.subfolders(folder)
    except (DatacheckError, OSError) as error:
        failure, folder = describe_failure(error), places.nearest_folder(typed)
        with contextlib.suppress(OSError):
            inside = places.subfolders(folder)
    values: dict[str, Any] = {
        "folder": folder,
        "typed": typed if failure else str(folder),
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
    return pages.render("explain.html", visit.session, visit.opened if visit.parameters else None)


@route("POST", "/explain")
@route("POST", "/set/{name}/explain")
def explain_log(visit: Visit) -> Response:
    log, opened = visit.form.get("log", ""), visit.opened if visit.parameters else None
    if not 0 < len(log.strip()) <= limits.LOG_BYTES:
        raise DatacheckError("Paste the last part of what the trainer printed, with the error in it.")
    view = opened.view() if opened else None
    with (opened.workspace if opened else Workspace()).entered():
        found = sets.explain_log(log, view.trained_on if view else None)
    page = pages.render("causes.html", visit.session, opened, **found)
    return JSONResponse({"answer": bytes(page.body).decode()})


def _show(
    visit: Visit, step: str, template: str, values: Callable[[View], dict[str, Any]] = lambda view: {}
) -> Response:
    """A page of results, unless they are still to come or out of date."""
    opened = visit.opened
    job = opened.running  # asked once: results that said "running" would reload themselves under the user's click
    state = pages.state_of(opened) | {"running": job is not None}
    shared: dict[str, Any] = {"step": step, "state": state, "failure": opened.failure(step)}
    if job:
        return pages.render("working.html", visit.session, opened, job=job, **shared)
    with opened.workspace.entered():
        view, project = opened.view(), opened.project
        shared |= sets.repairs_in_place(project) | {"project": project, "view": view}
        if view:
            shared |= {"checked": view.checked, "scan": view.checked.scan, "outlook": opened.outlook(view)}
            shared |= values(view)
        elif step == "settings":
            shared |= {"checked": None, "scan": None}
        else:
            template = "unchecked.html"
        return pages.render(template, visit.session, opened, **shared)


@route("GET", "/set/{name}/check", as_page=True)
def show_check(visit: Visit) -> Response:
    return _show(visit, "check", "check.html", View.overview)


@route("GET", "/set/{name}/review", as_page=True)
def show_review(visit: Visit) -> Response:
    def values(view: View) -> dict[str, Any]:
        plan = visit.opened.outlook(view).plan
        facts = sets.page.review_facts(view.checked.scan) | {"repairs": len(view.project.applied), "fillsWindow": True}
        aside = view.set_aside_by(plan) if plan and not plan.applied else {}
        return {
            "page": facts | {"cleanable": view.cleanable, "aside": aside, "aboutAside": _ABOUT_ASIDE},
            "script_texts": (_ABOUT_ASIDE, *sets.wording.texts_of_review(view.checked.scan, aside.values())),
        }

    return _show(visit, "review", "rows.html", values)


@route("GET", "/set/{name}/repair", as_page=True)
def show_repair(visit: Visit) -> Response:
    return _show(visit, "repair", "plan.html")


@route("GET", "/set/{name}/train", as_page=True)
def show_training(visit: Visit) -> Response:
    return _show(visit, "train", "train.html", lambda view: {"archive": visit.opened.archive(view)})


@route("POST", "/set/{name}/pack")
def pack(visit: Visit) -> Response:
    visit.opened.pack()
    return visit.go("train")


@route("GET", "/set/{name}/set.zip", as_page=True)
def save_archive(visit: Visit) -> Response:
    view = visit.opened.view()
    if not (view and (archive := visit.opened.archive(view))):
        raise DatacheckError("Your files have changed. Check the set again, and then pack it.")
    return FileResponse(archive, filename=archive.name)


@route("GET", "/set/{name}/settings", as_page=True)
def show_settings(visit: Visit) -> Response:
    return _show(visit, "settings", "settings.html")


@route("GET", "/set/{name}/state")
def state(visit: Visit) -> Response:
    """Looking at every file takes a while, so a page asks for that less often."""
    opened = visit.opened
    is_stale = "files" in visit.query and opened.checked and not opened.running and not opened.view()
    return JSONResponse(pages.state_of(opened) | {"stale": bool(is_stale)})


@route("POST", "/set/{name}/check")
def check(visit: Visit) -> Response:
    opened, project = visit.opened, visit.opened.project
    config_keys = opened.last_view().config_keys if opened.checked else {}
    options = forms.scan_options(project.options, visit.form, opened.folder, config_keys)
    opened.check(options, forms.with_speaker(project.repair, visit.form))
    return visit.go(visit.form["then"] if visit.form.get("then") in _STEPS else "check")


@route("POST", "/set/{name}/repair")
def repair(visit: Visit) -> Response:
    opened = visit.opened
    opened.repair(forms.repair_options(opened.project.repair, visit.form, opened.folder), visit.form.get("plan"))
    return visit.go("repair")


@route("POST", "/set/{name}/forget")
def forget(visit: Visit) -> Response:
    opened = visit.opened
    opened.check(repair=forms.without(opened.project.repair, visit.form.get("option", "")))
    return visit.go("repair")


@route("POST", "/set/{name}/undo")
def undo(visit: Visit) -> Response:
    visit.opened.undo()
    return visit.go("check")


@route("POST", "/set/{name}/stop")
def stop(visit: Visit) -> Response:
    if job := visit.opened.running:
        job.cancelled.set()
    return JSONResponse({})


@route("GET", "/set/{name}/decisions")
def decisions(visit: Visit) -> Response:
    view = visit.opened.last_view()
    answer = {"stamp": sets.stamp_of(view.project.decisions), "rows": view.decided.all}
    return Response(msgspec.json.encode(answer), media_type="application/json")


class _Patch(msgspec.Struct):
    row: RowKey
    set: dict[str, Any]


class _Deciding(msgspec.Struct):
    repairs: int  # that were in place when the page was made
    patches: list[_Patch]


@route("POST", "/set/{name}/decisions")
def decide(visit: Visit) -> Response:
    given, job, view = msgspec.json.decode(visit.body, type=_Deciding), visit.opened.running, visit.opened.last_view()
    if (job and job.changes_files) or given.repairs != len(view.project.applied):
        raise DatacheckError("Your files are being changed, or were, in another tab. Reload, and decide that again.")
    after = view.decide([Patch.of(item.row, item.set) for item in given.patches])
    return JSONResponse({"before": sets.stamp_of(view.project.decisions), "after": sets.stamp_of(after.decisions)})


@route("GET", "/set/{name}/audio/{check:int}/{row:int}")
def audio(visit: Visit) -> Response:
    """By a row's number, so that no request can name a file."""
    checked = visit.opened.checked
    if checked is None or checked.number != visit.parameters["check"]:
        raise DatacheckError("The set was checked again. Reload this page.")
    play = sets.cleaned_sound if "cleaned" in visit.query else sets.sound
    return Response(play(checked.scan, visit.parameters["row"]), media_type="audio/wav")


@route("GET", "/set/{name}/report.html", as_page=True)
def offline_report(visit: Visit) -> Response:
    if (view := visit.opened.view()) is None:
        raise DatacheckError("Your files have changed. Check the set again, and then save its report.")
    target = visit.opened.target
    name = quote(os.fsencode(f"datacheck-{target.parent.name}-{target.name}.html"), safe="")
    headers = {"Content-Disposition": f"attachment;filename*=utf-8''{name}"}
    return Response(view.report(), media_type="text/html", headers=headers)
