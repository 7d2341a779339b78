// The offline report: decisions wait in the browser until they are downloaded, and clips are embedded or lie on disk.

class BrowserDecisions extends Decisions {
  constructor(rows) {
    super(rows);
    this.load();
    byId("save").onclick = () => this.download();
    // Another tab on the same set must not have its marks overwritten by this one's next.
    window.onstorage = () => { this.load(); this.onChange(); };
  }

  // The set's own decisions, under those that this browser made since and no repair has yet been given.
  load() {
    const [saved, taken] = [stored.get(page.dataset), new Set(page.taken)];
    this.waiting = (Array.isArray(saved?.rows) ? saved.rows : []).filter((entry) => !taken.has(entry.id));
    this.take(page.decided);
    this.merge(this.waiting.map((entry) => ({ row: identityOf(entry), set: BrowserDecisions.choices(entry) })));
    this.showSaving();
  }

  static choices(entry) {
    const names = Object.keys(UNDECIDED).filter((name) => name in entry || entry.cleared?.includes(name));
    return Object.fromEntries(names.map((name) => [name, entry[name] ?? UNDECIDED[name]]));
  }

  // A row has one entry, which gets a new id whenever it changes. A repair takes each id once.
  save(patches) {
    const waiting = new Map(this.waiting.map((entry) => [nameOf(entry), entry]));
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    for (const { row, set } of patches) {
      const choices = Object.entries({ ...BrowserDecisions.choices(waiting.get(nameOf(row)) ?? {}), ...set });
      const isEmpty = ([, value]) => value === null || (Array.isArray(value) && !value.length);
      const made = Object.fromEntries(choices.filter((choice) => !isEmpty(choice)));
      waiting.delete(nameOf(row)); // the newest comes last
      waiting.set(nameOf(row), { ...row, ...made, cleared: choices.filter(isEmpty).map(([name]) => name), id });
    }
    this.waiting = [...waiting.values()];
    const survives = stored.set(page.dataset, { version: 3, rows: this.waiting });
    byId("saved").textContent = survives ? "" : t("This browser will forget them, so save before you close it.");
    window.onbeforeunload = survives ? null : (event) => event.preventDefault();
    this.showSaving();
  }

  showSaving() {
    byId("save").disabled = !this.waiting.length && !page.decided.length;
    // A browser renames a second file of one name, and the command would then read the first.
    const newest = page.usesDownloads && this.waiting.at(-1)?.id.split("-")[0];
    const [command, earlier] = [document.querySelector(".save code"), this.fileName ?? page.decisionsFile];
    this.fileName = newest ? page.decisionsFile.replace(".", `-${newest}.`) : page.decisionsFile;
    command.textContent = command.textContent.replace(earlier, this.fileName);
  }

  download() {
    const rows = [...page.decided.map((entry) => ({ ...entry, id: page.project })), ...this.waiting];
    const file = new Blob([JSON.stringify({ version: 3, rows }, null, 1)], { type: "application/json" });
    element("a", "", "", { href: URL.createObjectURL(file), download: this.fileName }).click();
  }
}

const mp3Of = (base64) => new Blob([bytesOf(base64)], { type: "audio/mpeg" });

class DiskClips {
  constructor(rows) {
    Object.assign(this, { rows, files: new Map(), folder: null, versions: [t("After cleaning"), t("Before cleaning")] });
  }

  useFolder(files) {
    this.folder = files[0]?.webkitRelativePath.split("/")[0] ?? "…";
    for (const file of files) {
      if (!this.files.get(file.name)?.push(file)) this.files.set(file.name, [file]);
    }
  }

  canCompare(index) {
    return this.rows.get("uncleaned", index) !== null;
  }

  openUncleaned(index) {
    const clip = page.uncleaned[this.rows.get("row", index)];
    const ifUnplayable = t("The original is not inside the report, and the browser cannot play it from your disk. `datacheck app` can.");
    return clip ? { blob: mp3Of(clip) } : { url: this.urlOf(this.rows.get("uncleaned", index)), ifUnplayable };
  }

  open(index, isOther) {
    if (isOther) return this.openUncleaned(index);
    const isThere = page.rootUrl !== null && this.rows.get("exists", index);
    const blob = isThere && this.blobOf(index);
    byId("folder-label").hidden = !isThere || Boolean(blob);
    if (!isThere) return { note: page.rootUrl === null ? t("This report was made without audio.") : t("There is no file to play.") };
    if (blob) return { blob };
    if (this.rows.get("stored_in", index)) {
      byId("folder-label").hidden = true;
      return { note: t("This clip lies inside a shard or a longer recording, which a report cannot open. `datacheck app` plays it.") };
    }
    const wrongFolder = this.folder && t("The folder {folder} does not hold {clip}. Choose the one that does.", { folder: this.folder, clip: this.pathOf(index) });
    const isServed = location.protocol !== "file:";
    const url = this.urlOf(this.pathOf(index));
    const unreachable = isServed
      ? t("This clip is not inside the report, and a page that comes from a server cannot play from your disk. Choose the audio folder, or open the report as a file.")
      : t("The browser cannot play this clip. The file may have moved, or be in a format that browsers lack.");
    if (isServed && url.startsWith("file:")) return { note: wrongFolder ?? unreachable };
    const note = t("It plays from your disk. For its spectrogram, the browser needs your permission to read the folder. Nothing is uploaded.");
    return { url, note: wrongFolder ?? note, ifUnplayable: wrongFolder ?? unreachable };
  }

  pathOf(index) {
    return this.rows.get("audio", index) ?? this.rows.get("path", index) ?? "";
  }

  // Every part is encoded, so that no path can name another scheme. Only Windows has shares, and the scan has opened this one.
  urlOf(listed) {
    const path = page.onWindows ? listed.replaceAll("\\", "/") : listed;
    const drive = /^[A-Za-z]:\//.test(path) ? path.slice(0, 3) : "";
    const encoded = path.slice(drive.length).split("/").filter(Boolean).map(encodeURIComponent).join("/");
    if (page.onWindows && path.startsWith("//")) return `file://${encoded}`;
    return drive || path.startsWith("/") ? `file:///${drive}${encoded}` : page.rootUrl + encoded;
  }

  blobOf(index) {
    const path = `/${this.pathOf(index)}`;
    const named = this.rows.get("stored_in", index) ? [] : this.files.get(path.split("/").pop()) ?? [];
    const fitting = named.filter((file) => path.endsWith(`/${file.webkitRelativePath}`) || `/${file.webkitRelativePath}`.endsWith(path));
    const clip = page.clips[this.rows.get("row", index)];
    return fitting[0] ?? (clip ? mp3Of(clip) : null);
  }
}

// The file holds its body in each language. The address names the reader's choice.
function showInLanguage() {
  const others = JSON.parse(byId("other-bodies").textContent);
  const codes = [...byId("language-switch").options].map(({ value }) => value);
  const wanted = [new URLSearchParams(location.search).get("lang"), ...("followsBrowser" in byId("other-bodies").dataset ? navigator.languages : [])];
  const code = wanted.map((name) => codes.find((own) => own.slice(0, 2) === name?.split(/[-_]/)[0])).find(Boolean);
  if (code in others) {
    byId("body").innerHTML = others[code]; // the user's text in it is escaped
    document.documentElement.lang = code.replace("_", "-");
    document.title = `datacheck: ${byId("verdict").textContent}`;
  }
  byId("language-switch").onchange = ({ target }) => { location.search = `lang=${target.value}`; };
}

async function start() {
  showInLanguage();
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
    if (blob) return URL.createObjectURL(blob);
    return rows.get("stored_in", index) ? "" : clips.urlOf(clips.pathOf(index));
  });
  document.body.dataset.ready = "true";
}

start();
