// The table of rows. Only those in view exist as elements, which keeps 100,000 quick.

const ROW_HEIGHT = 34;
const SPARE_ROWS = 8;
const WEIGHTS = { error: 10000, warning: 100, note: 1 };

class Table {
  constructor(rows) {
    Object.assign(this, { rows, picks: null, sorting: null, shown: [], scroller: byId("scroller"), body: byId("rows").tBodies[0] });
    this.decisions = new Decisions(rows);
    this.review = new Review(rows, this.decisions, () => this.draw());
    this.scroller.onscroll = () => this.draw();
    this.scroller.onkeydown = (event) => this.onKey(event);
    this.body.onclick = (event) => this.choose(Number(event.target.closest("[data-index]")?.dataset.index));
    byId("search").oninput = byId("show").onchange = () => this.refresh();
    byId("clear").onclick = () => this.filter(null);
    for (const button of document.querySelectorAll("[data-sort]")) button.onclick = () => this.sortBy(button);
    this.refresh();
  }

  // `picks` has a label, and a finding's number or tests on the training rows' columns.
  filter(picks) {
    this.picks = picks;
    byId("search").value = "";
    byId("show").value = "all";
    byId("clear").hidden = !picks;
    byId("clear").textContent = picks ? `${picks.label} ✕` : "";
    this.refresh();
    if (!picks) return;
    byId("review").scrollIntoView();
    this.scroller.focus({ preventScroll: true });
    this.choose(this.shown[0]);
  }

  sortBy(button) {
    const column = button.dataset.sort;
    const descending = this.sorting?.column === column ? !this.sorting.descending : ["flags", "mark"].includes(column);
    this.sorting = { column, descending };
    for (const cell of document.querySelectorAll("[aria-sort]")) cell.removeAttribute("aria-sort");
    button.parentElement.setAttribute("aria-sort", descending ? "descending" : "ascending");
    this.refresh();
  }

  refresh() {
    const words = byId("search").value.normalize("NFC").toLowerCase().split(/\s+/).filter(Boolean);
    const candidates = this.rows.ofFinding[this.picks?.finding] ?? Array.from({ length: this.rows.length }, (_, index) => index);
    const kind = byId("show").value;
    this.shown = candidates.filter((index) =>
      this.isPicked(index) && this.isOfKind(index, kind) && words.every((word) => this.rows.searchable(index).includes(word)));
    if (this.sorting) this.sort();
    byId("count").textContent = `${this.shown.length.toLocaleString("en")} of ${this.rows.length.toLocaleString("en")} rows`;
    this.scroller.scrollTop = 0;
    this.draw();
  }

  isPicked(index) {
    if (!this.picks || "finding" in this.picks) return true;
    const value = (column) => this.rows.get(column, index);
    const within = ([column, [low, high]]) => value(column) !== null && value(column) >= (low ?? -Infinity) && value(column) < (high ?? Infinity);
    const equals = Object.entries({ split: "train", ...this.picks.equals });
    return equals.every(([column, wanted]) => value(column) === wanted) && Object.entries(this.picks.ranges ?? {}).every(within);
  }

  isOfKind(index, kind) {
    if (kind === "flagged") return this.rows.findings(index).length > 0;
    if (kind === "marked") return this.markOf(index) !== "";
    return kind === "all" || this.rows.get("split", index) === kind;
  }

  markOf(index) {
    const { mark, new_text: text } = this.decisions.of(index);
    return mark ?? (typeof text === "string" ? "edited" : "");
  }

  sortKey(column, index) {
    if (column === "flags") return this.rows.findings(index).reduce((sum, finding) => sum + WEIGHTS[finding.severity], 0);
    if (column === "mark") return this.markOf(index);
    return column === "line" ? index : this.rows.get(column, index);
  }

  // Rows without a value go last either way.
  sort() {
    const keys = [];
    for (const index of this.shown) keys[index] = this.sortKey(this.sorting.column, index);
    const sign = this.sorting.descending ? -1 : 1;
    this.shown.sort((a, b) => (keys[a] === null) - (keys[b] === null) || sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
  }

  draw() {
    const first = Math.max(Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const visible = this.shown.slice(first, first + Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const after = Math.max(this.shown.length - first - visible.length, 0);
    this.body.replaceChildren(spacer(first), ...visible.map((index) => this.row(index)), spacer(after));
  }

  row(index) {
    const value = (column) => this.rows.get(column, index);
    const mark = this.markOf(index);
    const row = element("tr", mark === "drop" ? "dropped" : "");
    row.dataset.index = index;
    if (index === this.review.index) row.setAttribute("aria-current", "true");
    const flags = element("td", "flags");
    flags.append(...this.rows.findings(index).map(({ rule, severity }) => element("span", `badge ${severity}`, rule)));
    const list = { train: "", validation: "val " }[value("split")] ?? `${value("split")} `;
    row.append(
      element("td", "line", `${list}${value("line") || ""}`),
      Object.assign(element("td", "path", value("path")?.split(/[/\\]/).pop()), { title: value("path") ?? "", dir: "auto" }),
      Object.assign(element("td", "text", this.decisions.of(index).new_text ?? value("text")), { dir: "auto" }),
      element("td", "seconds", value("seconds")?.toFixed(2)),
      element("td", "loudness", value("loudness")?.toFixed(1)),
      flags,
      element("td", "mark", mark),
    );
    return row;
  }

  choose(index) {
    if (!Number.isInteger(index)) return;
    this.review.show(index);
    const top = this.shown.indexOf(index) * ROW_HEIGHT;
    const lowest = top + 2 * ROW_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, lowest), top);
    this.draw();
  }

  onKey(event) {
    if (event.target !== this.scroller || event.ctrlKey || event.metaKey || event.altKey) return;
    const place = this.shown.indexOf(this.review.index);
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 15, PageUp: -15, Home: -Infinity, End: Infinity };
    const actions = {
      " ": () => this.review.togglePlaying(),
      k: () => this.review.mark("keep"),
      d: () => this.review.mark("drop"),
      enter: () => byId("text").focus(),
    };
    const action = actions[event.key.toLowerCase()];
    if (event.key in moves) this.choose(this.shown[Math.min(Math.max(place + moves[event.key], 0), this.shown.length - 1)]);
    else if (action && place >= 0) action();
    else if (action) this.choose(this.shown[0]);
    else return;
    event.preventDefault();
  }
}

function spacer(rows) {
  const row = element("tr", "spacer");
  row.setAttribute("aria-hidden", "true");
  row.appendChild(element("td", "")).style.cssText = `display: table-cell; height: ${rows * ROW_HEIGHT}px`;
  return row;
}

// A chart is one stop for the Tab key. Arrow keys then step through its marks, and Enter picks one.
function stepThroughMarks(chart, event, table) {
  const marks = [...chart.querySelectorAll("[data-picks]")];
  const place = marks.findIndex((mark) => mark.classList.contains("current"));
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (event.key === "Enter" && place >= 0) table.filter(JSON.parse(marks[place].dataset.picks));
  if (!step || !marks.length) return;
  marks[place]?.classList.remove("current");
  const next = marks.at((place + step) % marks.length);
  next.classList.add("current");
  chart.parentElement.querySelector("output").textContent = next.textContent;
}

function filterOnClick(target, table) {
  const picks = target.closest("[data-picks]")?.dataset.picks;
  if (picks) return table.filter(JSON.parse(picks));
  const finding = Number(target.closest(".finding")?.querySelector("[data-finding]")?.dataset.finding);
  const isReading = target.closest("details") || !(target.closest("button") || getSelection().isCollapsed);
  if (Number.isInteger(finding) && !isReading) table.filter({ label: page.findings[finding].rule, finding });
}

function copyCommand(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).then(() => { button.textContent = "Copied"; }, () => {});
}

function switchTheme() {
  const dark = (document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  stored.set("theme", document.documentElement.dataset.theme = dark ? "light" : "dark");
}

async function start() {
  if (stored.get("theme")) document.documentElement.dataset.theme = stored.get("theme");
  byId("theme").onclick = switchTheme;
  for (const button of document.querySelectorAll(".copy")) button.onclick = () => copyCommand(button);
  const table = new Table(await Rows.unpack());
  document.onclick = (event) => filterOnClick(event.target, table);
  for (const chart of document.querySelectorAll("svg[tabindex]")) chart.onkeydown = (event) => stepThroughMarks(chart, event, table);
  document.onkeydown = (event) => {
    if (event.key === "Escape" && event.target.closest("#review")) table.scroller.focus();
    if (event.key !== "/" || event.target.matches("input, textarea")) return;
    event.preventDefault();
    byId("search").focus();
  };
  // Another tab on the same set must not have its marks overwritten by this one's next.
  window.onstorage = () => { table.decisions.load(); table.review.showTally(true); table.draw(); };
  document.body.dataset.ready = "true";
}

start();
