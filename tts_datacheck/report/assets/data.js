// The rows. Users' text only ever reaches the page through textContent.

const page = JSON.parse(byId("page").textContent);
const IDENTITY = ["path", "text", "split"];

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

  // What a repair knows a row by. It leaves out the line, which changes when a list is reordered.
  identity(index) {
    const [path, text, split] = IDENTITY.map((column) => this.get(column, index));
    this.group();
    return { path, text, split, occurrence: this.occurrences[index] };
  }

  find(identity) {
    this.group();
    return this.alike.get(IDENTITY.map((column) => identity[column]).join("\n"))?.[identity.occurrence ?? 0];
  }

  group() {
    this.alike ??= new Map();
    this.occurrences ??= this.columns.row.map((_, index) => {
      const key = IDENTITY.map((column) => this.get(column, index)).join("\n");
      if (!this.alike.has(key)) this.alike.set(key, []);
      return this.alike.get(key).push(index) - 1;
    });
  }
}
