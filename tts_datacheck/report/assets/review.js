// The panel for one row: hear it, see it, and decide.

const FATES = { filtered: "left out by a filter", unbucketed: "fits no bucket", unused: "never loaded" };
const EMBEDDED_SECONDS = 15;

class Review {
  constructor(rows, decisions, onChange) {
    Object.assign(this, { rows, decisions, onChange, index: null, files: new Map(), player: byId("player") });
    byId("keep").onclick = () => this.mark("keep");
    byId("drop").onclick = () => this.mark("drop");
    byId("text").oninput = (event) => {
      this.decide({ new_text: event.target.value });
      this.checkSpelling();
    };
    byId("save").onclick = () => this.save();
    byId("folder").onchange = (event) => this.useFolder(event.target.files);
    this.player.onerror = () => this.note("The browser cannot play this clip. The file may have moved, or be in a format that browsers lack.");
    this.showTally(true);
  }

  show(index) {
    this.index = index;
    const value = (column) => this.rows.get(column, index);
    byId("hint").hidden = true;
    byId("chosen").hidden = false;
    byId("chosen-path").textContent = value("path");
    byId("chosen-facts").textContent = this.facts(value).filter(Boolean).join(" · ");
    byId("chosen-phones").textContent = value("phones");
    byId("chosen-findings").replaceChildren(...this.rows.findings(index).map(findingItem));
    byId("text-label").hidden = value("text") === null;
    byId("text").value = this.decisions.of(index).new_text ?? value("text") ?? "";
    this.checkSpelling();
    this.showMark();
    this.showSound(index);
  }

  checkSpelling() {
    const has = (pattern) => new RegExp(pattern, "u").test(byId("text").value);
    const plain = page.phonemes && has(page.phonemes.spelling) && !has(page.phonemes.marks);
    byId("text-warning").textContent = plain ? `This is plain spelling, but the trainer needs phonemes here. Make them with ${page.phonemes.step}.` : "";
  }

  facts(value) {
    return [
      value("line") ? `${value("split")}, line ${value("line")}` : value("split"),
      value("speaker") && `speaker ${value("speaker")}`,
      value("seconds") !== null && `${value("seconds").toFixed(2)} s`,
      value("rate") && `${value("rate")} Hz`,
      value("channels") > 1 && `${value("channels")} channels`,
      value("pitch_median") && `pitch ${value("pitch_median")} Hz`,
      FATES[value("fate")],
    ];
  }

  async showSound(index) {
    const [blob, envelope] = [this.blobOf(index), this.rows.get("envelope", index)];
    const playable = page.rootUrl !== null && this.rows.get("exists", index);
    this.setSource(playable ? (blob ? URL.createObjectURL(blob) : this.urlOf(index)) : null);
    byId("waveform").hidden = !envelope;
    byId("spectrogram").hidden = true;
    byId("folder-label").hidden = !playable || Boolean(blob);
    if (envelope) drawEnvelope(byId("waveform"), envelope);
    if (!playable) return this.note(page.rootUrl === null ? "This report was made without audio." : "There is no file to play.");
    if (!blob) return this.note("It plays from your disk. For its spectrogram, the browser needs your leave to read the folder. Nothing is uploaded.");
    const cut = !(blob instanceof File) && this.rows.get("seconds", index) > EMBEDDED_SECONDS;
    this.note(cut ? `These are its first ${EMBEDDED_SECONDS} seconds.` : "");
    const sound = await decode(blob, this.rows.get("rate", index)).catch(() => null);
    if (!sound || this.index !== index) return;
    byId("waveform").hidden = byId("spectrogram").hidden = false;
    drawWaveform(byId("waveform"), sound.samples);
    drawSpectrogram(byId("spectrogram"), sound.samples, sound.rate);
  }

  setSource(url) {
    this.player.pause();
    if (this.player.src.startsWith("blob:") && this.player.readyState) URL.revokeObjectURL(this.player.src);
    this.player.hidden = !url;
    if (url) this.player.src = url;
    else this.player.removeAttribute("src");
  }

  pathOf(index) {
    return this.rows.get("audio", index) ?? this.rows.get("path", index) ?? "";
  }

  // Every part is encoded, so that no path can name another scheme or host.
  urlOf(index) {
    const path = this.pathOf(index);
    const drive = /^[A-Za-z]:\//.test(path) ? path.slice(0, 3) : "";
    const encoded = path.slice(drive.length).split("/").filter(Boolean).map(encodeURIComponent).join("/");
    return drive || path.startsWith("/") ? `file:///${drive}${encoded}` : page.rootUrl + encoded;
  }

  blobOf(index) {
    const path = `/${this.pathOf(index)}`;
    const named = this.files.get(path.split("/").pop()) ?? [];
    const fitting = named.filter((file) => path.endsWith(`/${file.webkitRelativePath}`) || `/${file.webkitRelativePath}`.endsWith(path));
    const clip = page.clips[this.rows.get("row", index)];
    return fitting[0] ?? (clip ? new Blob([bytesOf(clip)], { type: "audio/mpeg" }) : null);
  }

  useFolder(files) {
    for (const file of files) this.files.set(file.name, [...(this.files.get(file.name) ?? []), file]);
    this.showSound(this.index);
  }

  note(text) {
    byId("audio-note").textContent = text;
  }

  togglePlaying() {
    if (this.player.hidden) return;
    if (this.player.paused) this.player.play().catch(() => {}); // onerror has told the user
    else this.player.pause();
  }

  mark(mark) {
    this.decide({ mark: this.decisions.of(this.index).mark === mark ? null : mark });
    this.showMark();
  }

  decide(changes) {
    this.showTally(this.decisions.change(this.index, changes));
    this.onChange();
  }

  showMark() {
    for (const mark of ["keep", "drop"]) byId(mark).setAttribute("aria-pressed", this.decisions.of(this.index).mark === mark);
  }

  showTally(isStored) {
    const { rows } = this.decisions.file();
    const count = (test) => rows.filter(test).length;
    const tally = `${count((row) => row.mark === "keep")} to keep, ${count((row) => row.mark === "drop")} to drop, ${count((row) => typeof row.new_text === "string")} corrected.`;
    byId("decided").textContent = isStored ? tally : `${tally} This browser will forget them, so save before you close it.`;
    byId("save").disabled = !rows.length;
  }

  save() {
    const file = new Blob([JSON.stringify(this.decisions.file(), null, 1)], { type: "application/json" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "decisions.json" }).click();
  }
}

function findingItem({ rule, severity, message, detail }) {
  const item = element("li", severity);
  item.append(element("span", "badge", rule), " ", element("bdi", "", detail ? `${detail}.` : ""), " ", element("span", "quiet", message));
  return item;
}
