"""The app's pages and buttons through HTTP, without a browser."""

from html.parser import HTMLParser
from pathlib import Path

from tests.builders import build_case, keywords
from tts_datacheck.scanning.survey import survey

_EMPTY = ("input", "img", "link", "meta", "br", "wbr")


class Page(HTMLParser):
    """`texts` and `attributes` are by an element's id or tag. `forms` has each form's address and fields."""

    def __init__(self, app, here, step):
        super().__init__()
        self.app, self.here, self.step = app, here, step
        self.texts, self.attributes, self.forms, self._open = {}, {}, {}, []
        response = app.request(f"{here}/{step}")
        self.html = response.body.decode()
        self.feed(self.html)
        assert response.status == 200, self.text("main")

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._form = self.forms[given.get("id")] = (given.get("action"), {})
        if tag == "select":
            self._select = given.get("name")
        if tag == "option" and "selected" in given and self._select and self.step != "review":
            self._form[1][self._select] = given["value"]
        if tag == "input" and "name" in given and (given.get("type") != "checkbox" or "checked" in given):
            self._form[1][given["name"]] = given.get("value", "on" if "checked" in given else "")
        self.attributes[given.get("id")] = given | {"in": getattr(self, "_form", None)}
        if tag not in _EMPTY:
            self._open.append(given.get("id", tag))

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        for name in set(self._open):
            self.texts[name] = self.texts.get(name, "") + data

    def text(self, name):
        return " ".join(self.texts.get(name, "").split())

    def post(self, address, fields):
        step = self.app.json(address, fields)["go"].rpartition("/")[2]
        self.app.wait(self.here)
        return Page(self.app, self.here, step)

    def repair(self, action="", **options):
        address, fields = self.forms["options"]
        return self.post(address, fields | options | {"action": action})

    def press_next(self):
        button = self.attributes["next"]
        if "data-picks" in button:
            return Page(self.app, self.here, "repair")  # where the review's own button leads
        if "href" in button:
            return Page(self.app, self.here, button["href"].rpartition("/")[2].partition("#")[0])
        return self.repair(button.get("value", "")) if "form" in button else self.post(*button["in"])


def open_case(app, name, folder="."):
    case = build_case(name, folder)
    options = keywords(case)
    settings = [value for value in case.get("args", []) if "=" in value]
    form = {name: str(value) for name, value in options.items()} | {"settings": "\n".join(settings)}
    form |= {"root": str(Path(folder).resolve())}
    if case.get("config"):
        form["config"] = str(Path(folder, case["config"]).resolve())
    target = Path(folder, case["target"]) if case["target"] else survey(Path(folder).resolve())[0].path
    return app.open(target.resolve(), **form)


def follow_main_button(app, here, most=7):
    """The pages that it leads through, until it is the user's turn."""
    pages = [Page(app, here, "check")]
    while "next" in pages[-1].attributes and "I have done" not in pages[-1].text("next") and len(pages) <= most:
        pages.append(pages[-1].press_next())
    return pages
