// Trimming, splitting and joining the chosen clip. They are decisions like any other, and the repair carries them out.

const SHORTEST_PIECE = 0.1;
// Scripts without spaces are divided between characters.
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORDS = new RegExp(String.raw`[\p{Ps}\p{Pi}]*(?:[${UNSPACED}][\p{M}ー]*[\p{Po}\p{Pe}\p{Pf}]*|[^\s${UNSPACED}]+)\s*`, "gu");

class Cuts {
  constructor(review) {
    Object.assign(this, { review, rows: review.rows, player: review.player });
    byId("pictures").onclick = (event) => {
      const { left, width } = byId("pictures").getBoundingClientRect();
      this.player.currentTime = (event.clientX - left) / width * this.seconds;
    };
    this.player.onseeking = () => this.follow();
    this.player.onplay = () => {
      const { start, end } = this.span;
      if (this.player.currentTime >= end - 0.02 || !this.player.currentTime) this.player.currentTime = start;
      this.stopsAt = end;
      this.follow();
    };
  }

  get seconds() {
    return this.rows.get("seconds", this.review.index) ?? 0;
  }

  get span() {
    const { start, end, splits } = this.review.entry;
    return { start: start ?? 0, end: end ?? this.seconds, splits: splits ?? [] };
  }

  get now() {
    return Math.round(this.player.currentTime * 1000) / 1000;
  }

  get isPossible() {
    return page.canCut && !this.player.hidden && this.seconds > 0;
  }

  // Moves the playhead, and stops where the clip will end.
  follow() {
    byId("playhead").style.left = `${Math.min(100 * this.player.currentTime / this.seconds, 100)}%`;
    if (this.player.paused) return;
    if (this.stopsAt < this.seconds && this.player.currentTime >= this.stopsAt) this.player.pause();
    requestAnimationFrame(() => this.follow());
  }

  seek(step) {
    this.player.currentTime = Math.min(Math.max(this.player.currentTime + step, 0), this.seconds);
  }

  trimStart() {
    const { start, end, splits } = this.span;
    if (this.now === start) return this.review.decide({ start: null });
    if (this.leaves(this.now, splits[0]?.at ?? end)) this.review.decide({ start: this.now || null });
  }

  trimEnd() {
    const { start, end, splits } = this.span;
    if (this.now === end || this.now >= this.seconds) return this.review.decide({ end: null });
    if (this.leaves(splits.at(-1)?.at ?? start, this.now)) this.review.decide({ end: this.now });
  }

  leaves(from, to) {
    this.review.note(to - from < SHORTEST_PIECE ? t("That would leave an empty piece. Click the waveform where you want the cut.") : "");
    return to - from >= SHORTEST_PIECE;
  }

  // The new piece has no text of its own: it shares the one before it, until the user or the repair divides that.
  split() {
    const { start, end, splits } = this.span;
    const [at, texts] = [this.now, this.texts()];
    const piece = splits.filter((split) => split.at < at).length;
    const [from, to] = [splits[piece - 1]?.at ?? start, splits[piece]?.at ?? end];
    if (!this.leaves(from, at) || !this.leaves(at, to)) return;
    this.setPieces(this.times.toSpliced(piece, 0, at), texts.toSpliced(piece + 1, 0, null));
  }

  get times() {
    return this.span.splits.map((split) => split.at);
  }

  // The piece whose text holds the words of this one, or -1 in a clip without a transcript.
  owner(piece) {
    return this.texts().findLastIndex((text, at) => at <= piece && text !== null);
  }

  // A button for each word that the piece shares. A click makes that word its first.
  wordChoice(piece) {
    const [texts, owner] = [this.texts(), this.owner(piece)];
    const words = texts[owner]?.match(WORDS) ?? [];
    const startAt = (count) => this.setPieces(this.times, texts.with(owner, words.slice(0, count).join("").trim()).with(piece, words.slice(count).join("").trim()));
    const choice = element("p", "words", "", { dir: "auto" });
    choice.append(...words.map((word, count) => element("button", "link", word, { disabled: !count, style: "white-space: pre", onclick: () => startAt(count) })));
    return words.length ? [element("p", "quiet", t("Type its words, or click the first. Or the repair finds them by listening, and leaves the clip whole if it cannot.")), choice] : [];
  }

  texts() {
    return [this.review.text, ...this.span.splits.map((split) => split.text ?? null)];
  }

  setPieces(times, [first, ...rest], gesture) {
    const splits = times.map((at, piece) => ({ at, text: rest[piece] }));
    this.review.decide({ splits, new_text: first === this.rows.get("text", this.review.index) ? null : first }, gesture);
  }

  unsplit(piece) {
    const texts = this.texts();
    const original = this.rows.get("text", this.review.index);
    const [owner, own] = [this.owner(piece), texts[piece + 1]];
    if (own !== null) {
      const choices = [`${texts[owner]} ${own}`.trim(), texts[owner] + own];
      texts[owner] = choices.find((text) => original?.includes(text)) ?? choices[0];
    }
    this.setPieces(this.times.toSpliced(piece, 1), texts.toSpliced(piece + 1, 1));
  }

  join() {
    const { index, entry } = this.review;
    const alike = (column) => this.rows.get(column, index - 1) === this.rows.get(column, index);
    if (entry.joins) return this.review.decide({ joins: null });
    if (this.review.decisions.of(index - 1).mark === "drop") return this.review.note(t("You dropped the clip before this one. Keep it, and then join them."));
    if (index > 0 && alike("split") && alike("speaker") && this.rows.get("seconds", index - 1)) return this.review.decide({ joins: this.rows.identity(index - 1) });
    this.review.note(t("A clip joins the one before it in its list, which must play, and have the same speaker."));
  }

  draw() {
    const { start, end, splits } = this.span;
    const over = (className, from, to) => element("div", className, "", { style: `left: ${100 * from / this.seconds}%; width: ${100 * (to - from) / this.seconds}%` });
    byId("cut-marks").replaceChildren(over("gone", 0, start), over("gone", end, this.seconds), ...splits.map(({ at }) => over("divide", at, at)));
    byId("cut-tools").hidden = !this.isPossible;
    byId("join").setAttribute("aria-pressed", Boolean(this.review.entry.joins));
    if (!byId("pieces").contains(document.activeElement) || document.activeElement.tagName !== "TEXTAREA") this.drawPieces();
    this.follow();
  }

  // Words that the piece before it ends with move here, so that they are not said twice.
  textBox(piece) {
    let before;
    const type = ({ target }) => {
      const [owner, words] = [before.findLastIndex((text, at) => at < piece && text !== null), target.value.trim()];
      const moves = before[piece] === null && words && before[owner].endsWith(words);
      const texts = moves ? before.with(owner, before[owner].slice(0, -words.length).trim()) : before;
      this.setPieces(this.times, texts.with(piece, words ? target.value : null), target);
      target.parentElement.querySelectorAll(".quiet, .words").forEach((choice) => choice.remove());
    };
    const label = t("Transcript of piece {number}", { number: piece + 1 });
    return element("textarea", "", "", { value: this.texts()[piece] ?? "", rows: 2, dir: "auto", spellcheck: false, ariaLabel: label, placeholder: label, onfocus: ({ target }) => { before = this.texts(); target.scrollIntoView({ block: "nearest" }); }, oninput: type });
  }

  drawPieces() {
    const { start, end, splits } = this.span;
    const { entry } = this.review;
    const line = (text, undo) => {
      const item = element("p", "piece", text);
      item.append(element("button", "link", t("Undo"), { onclick: undo }));
      return item;
    };
    // The box comes first, so that Tab leads from one piece's text to the next.
    const pieces = splits.map(({ at, text }, piece) => {
      const part = element("div", "part");
      if (this.owner(piece) >= 0) part.append(this.textBox(piece + 1));
      part.append(line(t("Piece {number}, from {start} s", { number: piece + 2, start: at.toFixed(2) }), () => this.unsplit(piece)), ...(typeof text === "string" ? [] : this.wordChoice(piece + 1)));
      return part;
    });
    const isTrimmed = entry.start || entry.end;
    const joined = entry.joins && { clip: fileName(entry.joins.path) };
    const joinsDropped = entry.joins && this.review.decisions.of(this.rows.find(entry.joins)).mark === "drop";
    byId("pieces").replaceChildren(...[
      ...pieces,
      isTrimmed && this.review.text && !isCorrected(entry) && element("p", "reminder", t("Take out of the transcript any word that you trimmed away.")),
      isTrimmed && line(t("Keeps {start} to {end} s", { start: start.toFixed(2), end: end.toFixed(2) }), () => this.review.decide({ start: null, end: null })),
      entry.joins && line(joinsDropped ? t("Goes on the end of {clip}, which you dropped", joined) : t("Goes on the end of {clip}", joined), () => this.join()),
    ].filter(Boolean));
  }
}
