"""Renders the app's pages. They use the report's templates, styles and scripts beside their own."""

import os
from functools import cache
from importlib import resources
from typing import Any
from urllib.parse import quote

import jinja2
from starlette.responses import HTMLResponse

from tts_datacheck.api import Progress, Workspace, localised, sets
from tts_datacheck.api.outlook import Next
from tts_datacheck.api.sets import page as report
from tts_datacheck.app import forms
from tts_datacheck.app.open_set import OpenSet
from tts_datacheck.app.session import Session

# By the name in their address.
BUNDLES = {
    "app.css": ("report.css", "app.css"),
    "app.js": ("common.js", "app.js"),
    "rows.js": (*report.REVIEW_SCRIPTS, "rows.js"),
    "icon.svg": ("icon.svg",),
}


def asset(name: str) -> str:
    own = resources.files("tts_datacheck.app") / "assets" / name
    return own.read_text(encoding="utf-8") if own.is_file() else report.asset(name)


def address(session: Session, opened: OpenSet) -> str:
    return f"{session.base}/set/{opened.name}"


def state_of(opened: OpenSet) -> dict[str, Any]:
    """What an open page asks for, to show progress and to learn that it is out of date."""
    job, checked = opened.running, opened.checked
    return {
        "job": opened.job and opened.job.number,
        "running": job is not None,
        "check": checked and checked.number,
        "decisions": checked and not job and sets.stamp_of(opened.project.decisions),
        "progress": job and job.progress and _in_words(job.progress),
    }


def _in_words(progress: Progress) -> dict[str, object]:
    return vars(progress) | {"label": localised(progress.label), "unit": localised(progress.unit)}


@cache
def _scripts() -> str:
    return "".join(map(asset, (*BUNDLES["app.js"], *BUNDLES["rows.js"])))


def render(
    template: str, session: Session, opened: OpenSet | None = None, status: int = 200, **values: Any
) -> HTMLResponse:
    here = opened and address(session, opened)
    values = {"base": session.base, "opened": opened, "here": here, "state": None} | values
    values["script_words"] = sets.wording.for_scripts(_scripts(), values.get("script_texts", ()))
    with (Workspace(cwd=opened.folder) if opened else Workspace()).entered():
        html = _environment().get_template(template).render(values)
    return HTMLResponse(html.encode("utf-8", "replace"), status)


@jinja2.pass_context
def _prose(context: jinja2.runtime.Context, text: str) -> str:
    opened = context.get("opened")
    return forms.prose(text, context["here"], (opened.folder, opened.target.parent)) if opened else forms.prose(text)


@cache
def _environment() -> jinja2.Environment:
    environment = report.environment(load=asset)
    environment.filters["prose"] = _prose
    environment.filters["address"] = lambda path: quote(os.fsencode(path))
    environment.globals |= {"forms": forms, "sets": sets, "survey": sets.survey, "Next": Next, "in_app": True}
    return environment
