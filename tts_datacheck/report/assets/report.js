// The offline report: decisions wait in the browser until they are downloaded, and clips are embedded or lie on disk.

class BrowserDecisions extends Decisions {
  constructor(rows) {
    super(rows);
    this.load();
    byId("save").onclick = () => this.download();
    // Another tab on the same set must not have its marks overwritten by this one's next.
    window.onstorage = () => { this.load(); this.onChange(); };
  }

  static whole(entry) {
    return JSON.stringify([Decisions.key(entry), entry.round ?? 0, ...Object.keys(UNDECIDED).map((name) => entry[name] ?? UNDECIDED[name])]);
  }

  // The decisions that this report's repair was given have shaped its rows. They are saved again, ahead of the new ones.
  load() {
    const { whole } = BrowserDecisions;
    const saved = stored.get(page.dataset);
    const withdrawn = new Set(saved?.withdrawn ?? []);
    const given = page.decided.filter((entry) => !withdrawn.has(whole(entry)));
    const settled = given.filter((entry) => inWords(entry).join() !== "keep");
    const known = new Set(settled.map(whole));
    this.take([...given, ...(Array.isArray(saved?.rows) ? saved.rows : [])].filter((entry) => !known.has(whole(entry))));
    this.round = page.decided.reduce((next, entry) => Math.max(next, entry.round + 1), 0);
    // After --apply the lists hold the rest, and only a mark to keep has anything left to do.
    const asKept = (entry) => ({ ...identityOf(entry), text: entry.new_text ?? entry.text, mark: "keep", round: entry.round });
    this.earlier = page.inPlace ? settled.filter((entry) => entry.mark === "keep" && !isCut(entry)).map(asKept) : settled;
    byId("save").disabled = !this.all().length && !page.decided.length;
  }

  // To keep a row that an earlier round dropped is to take that back.
  change(patches, gesture) {
    const kept = new Set(patches.filter(({ set }) => set.mark === "keep").map(({ row }) => row.path));
    this.earlier = this.earlier.map((entry) => (entry.mark === "drop" && kept.has(entry.path) ? { ...entry, mark: null } : entry)).filter((entry) => inWords(entry).length);
    super.change(patches, gesture);
  }

  save() {
    const present = new Set(page.decided.length ? this.all().map(BrowserDecisions.whole) : []);
    const withdrawn = page.inPlace ? [] : page.decided.map(BrowserDecisions.whole).filter((entry) => !present.has(entry));
    const survives = stored.set(page.dataset, { ...this.file(), withdrawn });
    byId("saved").textContent = survives ? "" : "This browser will forget them, so save before you close it.";
    byId("save").disabled = !this.all().length && !page.decided.length;
  }

  file() {
    return { version: this.all().some(isCut) ? 2 : 1, rows: this.all() };
  }

  download() {
    const file = new Blob([JSON.stringify(this.file(), null, 1)], { type: "application/json" });
    element("a", "", "", { href: URL.createObjectURL(file), download: "decisions.json" }).click();
  }
}

class DiskClips {
  constructor(rows) {
    Object.assign(this, { rows, files: new Map(), folder: null });
  }

  useFolder(files) {
    this.folder = files[0]?.webkitRelativePath.split("/")[0] ?? "you chose";
    for (const file of files) {
      if (!this.files.get(file.name)?.push(file)) this.files.set(file.name, [file]);
    }
  }

  open(index) {
    const isThere = page.rootUrl !== null && this.rows.get("exists", index);
    const blob = isThere && this.blobOf(index);
    byId("folder-label").hidden = !isThere || Boolean(blob);
    if (!isThere) return { note: page.rootUrl === null ? "This report was made without audio." : "There is no file to play." };
    if (blob) return { blob };
    const wrongFolder = this.folder && `The folder ${this.folder} does not hold ${this.pathOf(index)}. Choose the one that does.`;
    const isServed = location.protocol !== "file:";
    const url = this.urlOf(index);
    const unreachable = isServed
      ? "This clip is not inside the report, and a page that comes from a server cannot play from your disk. Choose the audio folder, or open the report as a file."
      : "The browser cannot play this clip. The file may have moved, or be in a format that browsers lack.";
    if (isServed && url.startsWith("file:")) return { note: wrongFolder ?? unreachable };
    const note = "It plays from your disk. For its spectrogram, the browser needs your leave to read the folder. Nothing is uploaded.";
    return { url, note: wrongFolder ?? note, ifUnplayable: wrongFolder ?? unreachable };
  }

  pathOf(index) {
    return this.rows.get("audio", index) ?? this.rows.get("path", index) ?? "";
  }

  // Every part is encoded, so that no path can name another scheme. Only Windows has shares, and the scan has opened this one.
  urlOf(index) {
    const path = page.onWindows ? this.pathOf(index).replaceAll("\\", "/") : this.pathOf(index);
    const drive = /^[A-Za-z]:\//.test(path) ? path.slice(0, 3) : "";
    const encoded = path.slice(drive.length).split("/").filter(Boolean).map(encodeURIComponent).join("/");
    if (page.onWindows && path.startsWith("//")) return `file://${encoded}`;
    return drive || path.startsWith("/") ? `file:///${drive}${encoded}` : page.rootUrl + encoded;
  }

  blobOf(index) {
    const path = `/${this.pathOf(index)}`;
    const named = this.files.get(path.split("/").pop()) ?? [];
    const fitting = named.filter((file) => path.endsWith(`/${file.webkitRelativePath}`) || `/${file.webkitRelativePath}`.endsWith(path));
    const clip = page.clips[this.rows.get("row", index)];
    return fitting[0] ?? (clip ? new Blob([bytesOf(clip)], { type: "audio/mpeg" }) : null);
  }
}

async function start() {
  const rows = await Rows.unpack();
  const clips = new DiskClips(rows);
  const table = new Table(rows, new BrowserDecisions(rows), clips);
  byId("folder").onchange = (event) => {
    clips.useFolder(event.target.files);
    table.review.showSound(table.review.index);
  };
  enliven((picks) => table.filter(picks), (row) => {
    const index = rows.indexOfRow.get(row);
    const blob = clips.blobOf(index);
    return blob ? URL.createObjectURL(blob) : clips.urlOf(index);
  });
  document.body.dataset.ready = "true";
}

start();
