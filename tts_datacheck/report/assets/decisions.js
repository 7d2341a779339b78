// What the user has decided about the rows. A subclass says where that is kept, in `save`.

const UNDECIDED = { mark: null, new_text: null, start: null, end: null, splits: [], joins: null, new_speaker: null, new_language: null, new_split: null };

const isCorrected = (entry) => typeof entry.new_text === "string";
const isCut = (entry) => Boolean(entry.start || entry.end || entry.splits?.length || entry.joins);

function inWords(entry) {
  const { mark, start, end, splits, joins } = entry;
  const isSplit = splits?.length > 0;
  return [mark, isCorrected(entry) && !isSplit && "edited", (start || end) && "trim", isSplit && "split", joins && "join", entry.new_speaker && "speaker", entry.new_language && "language", entry.new_split && "moved"].filter(Boolean);
}

function labelOf(word) {
  const labels = { keep: t("keep"), drop: t("drop"), edited: t("edited"), trim: t("trim"), split: t("split"), join: t("join"), speaker: t("speaker"), language: t("language"), moved: t("moved") };
  return labels[word];
}

class Decisions {
  constructor(rows) {
    Object.assign(this, { rows, entries: new Map(), history: [], onChange: () => {} });
  }

  take(entries) {
    this.entries = new Map(entries.map((entry) => [nameOf(entry), entry]));
    this.ofRow = new Map(entries.map((entry) => [this.rows.find(entry), this.entries.get(nameOf(entry))]));
  }

  of(index) {
    return this.ofRow.get(index) ?? {};
  }

  all() {
    return [...this.entries.values()];
  }

  // Each patch names a row, and the fields to set. Patches with the same `gesture`, such as typing, are undone together.
  change(patches, gesture) {
    const inverse = patches.map(({ row, set }) => {
      const entry = { ...UNDECIDED, ...this.entries.get(nameOf(row)) };
      return { row, set: Object.fromEntries(Object.keys(set).map((name) => [name, entry[name]])) };
    });
    if (!gesture || gesture !== this.gesture) this.history.push(inverse);
    this.gesture = gesture;
    this.apply(patches);
  }

  takeBack(entries) {
    this.change(entries.map((entry) => ({ row: identityOf(entry), set: UNDECIDED })));
  }

  // Returns the first of the rows that changed back.
  undo() {
    const patches = this.history.pop() ?? [];
    this.gesture = null;
    this.apply(patches);
    return patches[0] && this.rows.find(patches[0].row);
  }

  apply(patches) {
    this.merge(patches);
    this.save(patches);
    this.onChange();
  }

  merge(patches) {
    for (const { row, set } of patches) {
      const [key, index] = [nameOf(row), this.rows.find(row)];
      const entry = { ...row, ...this.entries.get(key), ...set };
      if (inWords(entry).length) {
        this.entries.set(key, entry);
        this.ofRow.set(index, entry);
      } else {
        this.entries.delete(key);
        this.ofRow.delete(index);
      }
    }
  }

  tally() {
    const count = (test) => this.all().filter(test).length;
    const values = { keep: count((entry) => entry.mark === "keep"), drop: count((entry) => entry.mark === "drop"), corrected: count((entry) => inWords(entry).includes("edited")), cut: count(isCut) };
    return values.cut ? t("{keep} to keep, {drop} to drop, {corrected} corrected, {cut} to cut or join.", values) : t("{keep} to keep, {drop} to drop, {corrected} corrected.", values);
  }
}

// Every decision, the newest first, each with a button that takes it back.
class DecisionList {
  static PAGE = 200;

  constructor(decisions, goTo) {
    Object.assign(this, { decisions, goTo, dialog: byId("decisions"), most: DecisionList.PAGE });
    byId("list-decisions").onclick = () => { this.dialog.showModal(); this.draw(); };
    byId("clear-decisions").onclick = () => confirm(t("Take back every decision?")) && decisions.takeBack(decisions.all());
    byId("more-decisions").onclick = () => { this.most += DecisionList.PAGE; this.draw(); };
  }

  draw() {
    if (!this.dialog.open) return;
    const entries = this.decisions.all().reverse();
    const items = entries.slice(0, this.most).map((entry) => this.item(entry));
    byId("decision-list").replaceChildren(...(items.length ? items : [element("li", "quiet", t("You have decided nothing yet."))]));
    byId("more-decisions").hidden = entries.length <= this.most;
    byId("clear-decisions").disabled = !entries.length;
  }

  item(entry) {
    const index = this.decisions.rows.find(entry);
    const show = () => { this.dialog.close(); this.goTo(index); };
    const what = element("div", "");
    what.append(
      index === undefined ? element("bdi", "", fileName(entry.path)) : element("button", "link", fileName(entry.path), { onclick: show }),
      ...inWords(entry).map((word) => element("span", `badge ${word}`, labelOf(word))),
      element("p", "quiet", entry.new_text, { dir: "auto" }),
    );
    const item = element("li", "");
    item.append(what, element("button", "", t("Take back"), { onclick: () => this.decisions.takeBack([entry]) }));
    return item;
  }
}
