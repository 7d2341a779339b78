// The rows. Users' text only ever reaches the page through textContent.

const page = JSON.parse(byId("page").textContent);
const identityOf = ({ path, text = null, split = null, occurrence = 0, piece = null, sound = null, seconds = null, offset = null, recording = null }) => ({ path, text, split, occurrence, piece, sound, seconds, offset, recording });
const nameOf = ({ path, text = null, split = null, occurrence = 0, piece = null }) => JSON.stringify([path, text, split, occurrence, piece]);

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

const folded = (text) => text.normalize("NFC").toLowerCase();
const fileName = (path) => path?.split(/[/\\]/).pop();

class Rows {
  static async unpack() {
    const packed = new Blob([bytesOf(byId("packed").textContent)]).stream();
    return new Rows(await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json());
  }

  constructor({ rows, hits }) {
    this.columns = rows;
    this.length = rows.row.length;
    this.indexOfRow = new Map(rows.row.map((row, index) => [row, index]));
    // For each finding its rows, worst first, and for each row its findings.
    this.ofFinding = hits.map((hit) => (hit?.row ?? []).map((row) => this.indexOfRow.get(row)));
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
      const fields = ["path", "text", "speaker", "heard"].map((column) => this.get(column, at));
      return folded([...fields, ...this.findings(at).map((finding) => finding.rule)].join("\n"));
    });
    return this.texts[index];
  }

  // What a repair knows a row by: the user's own row, and not its line, which changes when a list is reordered.
  identity(index) {
    const key = (column) => this.get(`key_${column}`, index);
    const [path, text, split] = ["path", "text", "split"].map((column) => key(column) ?? this.get(column, index));
    const occurrence = key("occurrence") ?? this.occurrence(index);
    return { path: path ?? "", text, split, occurrence, piece: this.get("piece", index), sound: key("sound"), seconds: key("seconds"), offset: key("offset"), recording: key("recording") };
  }

  find(identity) {
    this.byName ??= new Map(this.columns.row.map((_, index) => [nameOf(this.identity(index)), index]));
    return this.byName.get(nameOf(identity));
  }

  // Among rows that are alike, where the page was given no keys.
  occurrence(index) {
    const counts = new Map();
    this.occurrences ??= this.columns.row.map((_, at) => {
      const key = ["path", "text", "split"].map((column) => this.get(column, at)).join("\n");
      return counts.set(key, (counts.get(key) ?? -1) + 1).get(key);
    });
    return this.occurrences[index];
  }
}
