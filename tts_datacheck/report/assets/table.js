// The table of rows. Only those in view exist as elements, which keeps 100,000 quick.

const ROW_HEIGHT = 34;
const SPARE_ROWS = 8;
const WEIGHTS = { error: 10000, warning: 100, note: 1 };

class Table {
  constructor(rows, decisions, clips) {
    Object.assign(this, { rows, decisions, picks: null, sorting: null, shown: [], scroller: byId("scroller"), body: byId("rows").tBodies[0] });
    this.review = new Review(rows, decisions, clips);
    this.list = new DecisionList(decisions, (index) => this.goTo(index));
    decisions.onChange = () => this.showDecisions();
    this.scroller.onscroll = window.onresize = () => this.draw();
    document.addEventListener("keydown", (event) => this.onKey(event));
    this.body.onclick = (event) => this.choose(Number(event.target.closest("[data-index]")?.dataset.index));
    // After a click, the keys still belong to the table.
    byId("review").addEventListener("click", ({ target }) => {
      if (!byId("decisions").open && target.closest("button, #pictures, #autoplay")) this.focus();
    });
    this.review.player.onfocus = () => this.focus();
    byId("search").oninput = () => this.refresh();
    byId("show").onchange = ({ target }) => (/^\d/.test(target.value) ? this.filter({ finding: Number(target.value) }) : this.refresh());
    byId("clear").onclick = () => this.filter(null);
    byId("undo").onclick = () => this.goTo(decisions.undo());
    for (const mark of ["keep", "drop"]) byId(`${mark}-all`).onclick = () => this.decideAll(() => ({ mark }));
    byId("accept-all").onclick = () => this.decideAll((index) => this.canAccept(index) && { new_text: this.review.heard(index) });
    for (const button of document.querySelectorAll("[data-sort]")) button.onclick = () => this.sortBy(this.nextSorting(button.dataset.sort));
    this.refresh();
    this.showDecisions();
  }

  focus() {
    this.scroller.focus({ preventScroll: true });
  }

  // `picks` has a finding's number, or a kind of row to show, or a label and tests on the training rows' columns.
  filter(picks) {
    this.picks = picks?.show ? null : picks;
    byId("search").value = "";
    byId("show").value = picks?.show ?? "all";
    byId("clear").hidden = !this.picks;
    byId("clear").textContent = this.picks ? `${picks.label ?? labelOfRule(page.findings[picks.finding] ?? {})} ✕` : "";
    this.refresh();
    if (!picks) return;
    byId("review").scrollIntoView({ block: "nearest" });
    this.focus();
    this.choose(this.shown[0]);
  }

  goTo(index) {
    if (index !== undefined && !this.shown.includes(index)) this.filter(null);
    if (index !== this.review.index) this.choose(index);
  }

  // What the user typed is worth more than what was heard.
  canAccept(index) {
    return this.review.heard(index) && !isCorrected(this.decisions.of(index));
  }

  // What a reload has to bring back.
  get place() {
    return { picks: this.picks, search: byId("search").value, show: byId("show").value, sorting: this.sorting, index: this.review.index };
  }

  returnTo({ picks, search, show, sorting, index }) {
    this.filter(picks);
    byId("search").value = search;
    byId("show").value = show;
    this.sortBy(sorting);
    this.choose(this.shown.includes(index) ? index : this.shown[0]);
  }

  decideAll(changesOf) {
    const patches = this.shown.map((index) => ({ row: this.rows.identity(index), set: changesOf(index) }));
    this.decisions.change(patches.filter(({ set }) => set));
  }

  showDecisions() {
    byId("decided").textContent = this.decisions.tally();
    byId("undo").disabled = !this.decisions.history.length;
    this.review.draw();
    this.list.draw();
    this.draw();
  }

  nextSorting(column) {
    return { column, descending: this.sorting?.column === column ? !this.sorting.descending : ["flags", "mark"].includes(column) };
  }

  sortBy(sorting) {
    this.sorting = sorting;
    for (const cell of document.querySelectorAll("[aria-sort]")) cell.removeAttribute("aria-sort");
    document.querySelector(`[data-sort="${sorting?.column}"]`)?.parentElement.setAttribute("aria-sort", sorting.descending ? "descending" : "ascending");
    this.refresh();
  }

  refresh() {
    const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
    const candidates = this.rows.ofFinding[this.picks?.finding] ?? Array.from({ length: this.rows.length }, (_, index) => index);
    const kind = byId("show").value;
    this.shown = candidates.filter((index) => this.isPicked(index) && this.isOfKind(index, kind) && words.every((word) => this.says(index, word)));
    if (this.sorting) this.sort();
    byId("count").textContent = t("{shown} of {total} rows", { shown: this.shown.length, total: this.rows.length });
    byId("no-rows").hidden = this.shown.length > 0;
    byId("bulk").hidden = !this.shown.length || !(this.picks || words.length || kind !== "all");
    byId("accept-all").hidden = byId("bulk").hidden || !this.shown.some((index) => this.canAccept(index));
    this.scroller.scrollTop = 0;
    this.draw();
  }

  says(index, word) {
    const { new_text: text, splits } = this.decisions.of(index);
    return this.rows.searchable(index).includes(word) || [text, ...(splits ?? []).map((split) => split.text)].some((said) => said && folded(said).includes(word));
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
    if (kind === "aside") return this.rows.get("aside", index) !== null || this.rows.get("split", index) === "set aside";
    return kind === "all" || this.rows.get("split", index) === kind;
  }

  markOf(index) {
    return inWords(this.decisions.of(index)).map(labelOf).join(t(", "));
  }

  sortKey(column, index) {
    if (column === "flags") return this.rows.findings(index).reduce((sum, finding) => sum + WEIGHTS[finding.severity], 0);
    if (column === "mark") return this.markOf(index);
    if (column === "path") return this.rows.get(column, index)?.toLowerCase().replace(/\d+/g, (number) => number.padStart(20, "0")) ?? null;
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
    const row = element("tr", this.decisions.of(index).mark === "drop" ? "dropped" : "");
    row.dataset.index = index;
    if (index === this.review.index) row.setAttribute("aria-current", "true");
    const list = { train: "", validation: `${t("val")} `, "set aside": "" }[value("split")] ?? `${value("split")} `;
    row.append(
      element("td", "line", `${list}${value("line") || ""}`),
      element("td", "path", fileName(value("path")), { title: value("path") ?? "", dir: "auto" }),
      element("td", "text", this.decisions.of(index).new_text ?? value("text"), { dir: "auto" }),
      element("td", "seconds", value("seconds")?.toFixed(2)),
      element("td", "loudness", value("loudness")?.toFixed(1)),
      this.badges(index),
      element("td", `mark ${inWords(this.decisions.of(index))[0] ?? ""}`, mark, { title: mark }),
    );
    return row;
  }

  // The worst finding by name, and a count of the others, so that none is cut off.
  badges(index) {
    const aside = this.rows.get("aside", index) ? [SET_ASIDE] : [];
    const [first, ...rest] = [...aside, ...this.rows.findings(index)];
    const [cell, badges] = [element("td", "flags"), element("div", "")];
    if (first) badges.append(element("span", `badge ${first.severity}`, labelOfRule(first), { title: labelOfRule(first) }));
    if (rest.length) badges.append(element("span", `badge more ${rest[0].severity}`, `+${rest.length}`, { title: rest.map(labelOfRule).join(t(", ")) }));
    cell.append(badges);
    return cell;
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
    const { target } = event;
    const key = latinKey(event);
    if (byId("decisions").open || event.altKey) return;
    if (isComposing(event)) return;
    if (key === "escape" && target.closest("#review")) return this.focus();
    if (target.matches("input:not([type=checkbox]), textarea, select") || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    const action = key === "/" ? () => byId("search").focus() : this.hasKeys(target, key) && this.actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  // A button that was reached with Tab keeps Space and Enter.
  hasKeys(target, key) {
    if (target.closest("#pieces")) return false; // the user is at its words
    if (target.matches("button, a, input, summary") && [" ", "enter"].includes(key)) return false;
    return Boolean(target.closest("#review")) || (target === document.body && page.fillsWindow);
  }

  actionOf(event) {
    const place = this.shown.indexOf(this.review.index);
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: 15, PageUp: -15, Home: -Infinity, End: Infinity }[event.key];
    const seek = { ArrowLeft: -1, ArrowRight: 1 }[event.key] * (event.shiftKey ? 0.01 : 0.1);
    const key = latinKey(event);
    if (move) return () => this.choose(this.shown[Math.min(Math.max(place + move, 0), this.shown.length - 1)]);
    if (key === "z") return byId("undo").onclick;
    const action = seek ? () => this.review.cuts.seek(seek) : this.review.keys[key];
    return action && (place >= 0 ? action : () => this.choose(this.shown[0]));
  }
}

// While an input method offers words, Escape and Enter are its own. Safari has ended the composition by then.
function isComposing({ isComposing, keyCode, target }) {
  return isComposing || (keyCode === 229 && target.matches("input, textarea"));
}

// On a keyboard for another script, or under an input method, a key counts as the Latin one in its place.
function latinKey({ key, code }) {
  if (/^[ -~]+$/.test(key) && key !== "Process") return key.toLowerCase();
  return { Space: " ", Slash: "/" }[code] ?? code.replace("Key", "").toLowerCase();
}

function spacer(rows) {
  const row = element("tr", "spacer");
  row.setAttribute("aria-hidden", "true");
  row.appendChild(element("td", "")).style.cssText = `display: table-cell; height: ${rows * ROW_HEIGHT}px`;
  return row;
}
