// The panel for one row: hear it, see it, and decide.

// A rule's name is what --ignore and --drop take, and says nothing in another language.
const labelOfRule = ({ rule, title }) => (document.documentElement.lang === "en" ? rule : t(title));
const labelOfSplit = (split) => ({ train: t("train"), validation: t("validation"), "set aside": t("set aside") })[split] ?? split;
const SET_ASIDE = { rule: "set aside", title: "set aside", severity: "note" };

// `clips.open(index)` gives a `url` to play, a `blob` to draw, a `note`, and what to say `ifUnplayable`. Any may be absent.
// Where `clips.canCompare(index)`, `open(index, true)` gives its other version, and `clips.versions` names the two.
class Review {
  constructor(rows, decisions, clips) {
    Object.assign(this, { rows, decisions, clips, index: null, player: byId("player") });
    this.cuts = new Cuts(this);
    const cutting = (action) => () => this.cuts.isPossible && this.cuts[action]();
    // By the id of the button, whose data-key names its key.
    const actions = {
      keep: () => this.mark("keep"),
      drop: () => this.mark("drop"),
      accept: () => this.heard(this.index) && this.decide({ new_text: this.heard(this.index) }),
      "trim-start": cutting("trimStart"),
      "trim-end": cutting("trimEnd"),
      split: cutting("split"),
      join: cutting("join"),
      compare: () => this.clips.canCompare(this.index) && this.showSound(this.index, !this.isOther, this.player),
    };
    this.keys = { " ": () => this.togglePlaying(), enter: () => byId("text").focus() };
    for (const [id, action] of Object.entries(actions)) byId(id).onclick = this.keys[byId(id).dataset.key.toLowerCase()] = action;
    // To correct a row is to want it.
    const wanted = () => (this.entry.mark === "drop" ? { mark: null } : {});
    byId("text").oninput = ({ target }) => this.decide({ new_text: target.value, ...wanted() }, `text ${this.index}`);
  }

  get entry() {
    return this.decisions.of(this.index);
  }

  get text() {
    return this.entry.new_text ?? this.rows.get("text", this.index);
  }

  // What the recogniser heard, if it could take the transcript's place.
  heard(index) {
    return this.decisions.of(index).splits?.length ? null : this.rows.get("heard", index);
  }

  show(index) {
    this.index = index;
    const value = (column) => this.rows.get(column, index);
    const aside = value("aside") && { ...SET_ASIDE, detail: value("aside"), message: page.aboutAside };
    byId("hint").hidden = true;
    byId("chosen").hidden = false;
    byId("chosen-path").textContent = value("path");
    byId("chosen-facts").textContent = this.facts(value).filter(Boolean).join(" · ");
    byId("chosen-phones").textContent = value("phones");
    byId("chosen-findings").replaceChildren(...[aside, ...this.rows.findings(index)].filter(Boolean).map(findingItem));
    byId("text-label").hidden = value("text") === null;
    byId("pieces").replaceChildren();
    this.showSound(index);
    this.draw();
  }

  // All that a decision can change.
  draw() {
    if (this.index === null) return;
    if (byId("text").value !== (this.text ?? "")) byId("text").value = this.text ?? "";
    for (const mark of ["keep", "drop"]) byId(mark).setAttribute("aria-pressed", this.entry.mark === mark);
    const heard = this.rows.get("heard_marked", this.index);
    byId("heard").hidden = !heard;
    byId("heard-text").replaceChildren(...withDifferencesMarked(heard ?? ""));
    byId("accept").hidden = [null, this.text].includes(this.heard(this.index));
    this.checkSpelling();
    this.cuts.draw();
  }

  checkSpelling() {
    const has = (pattern) => new RegExp(pattern, "u").test(byId("text").value);
    const plain = page.phonemes && has(page.phonemes.spelling) && !has(page.phonemes.marks);
    byId("text-warning").textContent = plain ? t("This is plain spelling, but the trainer needs phonemes here. Make them with {step}.", { step: t(page.phonemes.step) }) : "";
  }

  facts(value) {
    const split = labelOfSplit(value("split"));
    return [
      value("line") ? t("{split}, line {line}", { split, line: String(value("line")) }) : split,
      value("speaker") && t("speaker {name}", { name: value("speaker") }),
      value("seconds") !== null && t("{seconds} s", { seconds: value("seconds").toFixed(2) }),
      value("rate") && `${value("rate")} Hz`,
      value("channels") > 1 && t("{count} channels", { count: value("channels") }),
      value("pitch_median") && t("pitch {hertz} Hz", { hertz: value("pitch_median") }),
      { filtered: t("left out by a filter"), unbucketed: t("fits no bucket"), unused: t("never loaded") }[value("fate")],
    ];
  }

  // A comparison goes on from where the player is.
  async showSound(index, isOther = false, { currentTime = 0, paused = true } = {}) {
    this.isOther = isOther;
    byId("compare-tools").hidden = !this.clips.canCompare(index);
    byId("compared").textContent = this.clips.versions[Number(isOther)];
    const [envelope, turn] = [this.rows.get("envelope", index), this.turn = {}];
    this.setSource(null);
    this.player.hidden = !this.rows.get("exists", index);
    byId("pictures").hidden = !envelope;
    if (envelope) drawEnvelope(byId("waveform"), envelope);
    byId("spectrogram").getContext("2d").reset();
    const { url, blob, note, ifUnplayable } = await this.clips.open(index, isOther);
    if (this.turn !== turn) return;
    this.player.onerror = () => this.note(ifUnplayable ?? t("The browser cannot play this clip."));
    this.setSource(blob ? URL.createObjectURL(blob) : url);
    this.player.hidden = !(blob || url);
    byId("spectrogram").hidden = !blob;
    this.note(note ?? "");
    this.cuts.draw();
    if (currentTime) this.player.currentTime = currentTime;
    if (byId("autoplay").checked || this.playsOnceLoaded || !paused) this.togglePlaying();
    const sound = blob && await decode(blob, this.rows.get("rate", index), this.rows.get("seconds", index)).catch(() => null);
    if (!sound || this.turn !== turn) return;
    byId("pictures").hidden = false;
    drawWaveform(byId("waveform"), sound.samples);
    drawSpectrogram(byId("spectrogram"), sound.samples, sound.rate);
  }

  setSource(url) {
    this.player.pause();
    if (this.player.src.startsWith("blob:") && this.player.readyState) URL.revokeObjectURL(this.player.src);
    if (url) this.player.src = url;
    else this.player.removeAttribute("src");
    this.player.load();
  }

  note(text) {
    byId("audio-note").textContent = text;
  }

  togglePlaying() {
    this.playsOnceLoaded = !this.player.hidden && !this.player.src;
    if (!this.player.src) return;
    if (this.player.paused) this.player.play().catch(() => {}); // onerror has told the user
    else this.player.pause();
  }

  mark(mark) {
    this.decide({ mark: this.entry.mark === mark ? null : mark });
  }

  decide(set, gesture) {
    const isAsListed = set.new_text === (this.rows.get("text", this.index) ?? "");
    this.decisions.change([{ row: this.rows.identity(this.index), set: isAsListed ? { ...set, new_text: null } : set }], gesture);
  }
}

// The scan puts words that differ in ⟦ ⟧, with nothing inside where words were not heard.
function withDifferencesMarked(text) {
  return text.split(/⟦(.*?)⟧/).map((part, place) => (place % 2 ? element("mark", "", part || "…") : part));
}

function findingItem(finding) {
  const item = element("li", finding.severity);
  const own = finding.detail && !finding.hasExcerpts ? translateDetail(finding.detail) : finding.detail;
  const detail = own && !own.includes("⟦") ? t("{text}.", { text: own.replace(/[.。]$/, "") }) : "";
  item.append(element("span", "badge", labelOfRule(finding)), " ", element("bdi", "", detail), " ", element("span", "quiet", t(finding.message)));
  return item;
}
