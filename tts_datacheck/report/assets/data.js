// The rows, and what the user has decided about them. Users' text only ever reaches the page through textContent.

const byId = (id) => document.getElementById(id);
const page = JSON.parse(byId("page").textContent);

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

// Storage can be switched off, or full. The page then works until it is closed.
const stored = {
  get(key) {
    try { return JSON.parse(localStorage.getItem(`datacheck:${key}`)); } catch { return null; }
  },
  set(key, value) {
    try { localStorage.setItem(`datacheck:${key}`, JSON.stringify(value)); return true; } catch { return false; }
  },
};

class Rows {
  static async unpack() {
    const packed = new Blob([bytesOf(byId("packed").textContent)]).stream();
    return new Rows(await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json());
  }

  constructor({ rows, hits }) {
    this.columns = rows;
    this.length = rows.row.length;
    const indexOfRow = new Map(rows.row.map((row, index) => [row, index]));
    // For each finding its rows, worst first, and for each row its findings.
    this.ofFinding = hits.map((hit) => (hit?.row ?? []).map((row) => indexOfRow.get(row)));
    this.flags = new Map();
    this.ofFinding.forEach((indices, finding) => indices.forEach((index, place) => {
      if (!this.flags.has(index)) this.flags.set(index, []);
      this.flags.get(index).push({ ...page.findings[finding], detail: hits[finding].detail[place] });
    }));
  }

  get(column, index) {
    return this.columns[column]?.[index] ?? null;
  }

  findings(index) {
    return this.flags.get(index) ?? [];
  }

  searchable(index) {
    this.texts ??= this.columns.row.map((_, at) => {
      const fields = ["path", "text", "speaker"].map((column) => this.get(column, at));
      return [...fields, ...this.findings(at).map((finding) => finding.rule)].join("\n").normalize("NFC").toLowerCase();
    });
    return this.texts[index];
  }

  // What `datacheck fix --decisions` knows a row by. It leaves out the line, which changes when a list is reordered.
  identity(index) {
    const [path, text, split] = ["path", "text", "split"].map((column) => this.get(column, index));
    if (!this.occurrences) {
      const seen = new Map();
      this.occurrences = this.columns.row.map((_, at) => {
        const key = ["path", "text", "split"].map((column) => this.get(column, at)).join("\n");
        return seen.set(key, (seen.get(key) ?? -1) + 1).get(key);
      });
    }
    return { path, text, split, occurrence: this.occurrences[index] };
  }
}

class Decisions {
  static VERSION = 1;

  constructor(rows) {
    this.rows = rows;
    this.load();
  }

  static key({ path, text, split, occurrence }) {
    return JSON.stringify([path, text, split, occurrence]);
  }

  // The decisions that this report's repair was given have shaped its rows. They are saved again, ahead of the new ones.
  load() {
    const whole = (entry) => JSON.stringify([Decisions.key(entry), entry.mark ?? null, entry.new_text ?? null, entry.round ?? 0]);
    const stillOpen = (entry) => entry.mark === "keep" && entry.new_text === null;
    const settled = page.decided.filter((entry) => !stillOpen(entry));
    const known = new Set(settled.map(whole));
    const saved = stored.get(page.dataset);
    const open = [...page.decided, ...(Array.isArray(saved?.rows) ? saved.rows : [])].filter((entry) => !known.has(whole(entry)));
    this.entries = new Map(open.map((entry) => [Decisions.key(entry), entry]));
    this.round = page.decided.reduce((next, entry) => Math.max(next, entry.round + 1), 0);
    // After --apply the lists hold the rest, and only a mark to keep has anything left to do.
    const asKept = (entry) => ({ ...entry, text: entry.new_text, new_text: null });
    this.earlier = page.inPlace ? settled.filter((entry) => entry.mark === "keep").map(asKept) : settled;
  }

  of(index) {
    return (this.entries.size && this.entries.get(Decisions.key(this.rows.identity(index)))) || {};
  }

  // Returns whether the change will survive a reload.
  change(index, changes) {
    const entry = { ...this.rows.identity(index), ...this.of(index), ...changes, round: this.round };
    if (entry.new_text === (entry.text ?? "")) entry.new_text = null;
    if (entry.mark || typeof entry.new_text === "string") this.entries.set(Decisions.key(entry), entry);
    else this.entries.delete(Decisions.key(entry));
    return stored.set(page.dataset, this.file());
  }

  file() {
    return { version: Decisions.VERSION, rows: [...this.earlier, ...this.entries.values()] };
  }
}
