
// The review in the app: each decision goes to the disk at once, and every clip comes from the server.

class SavedDecisions extends Decisions {
  constructor(rows) {
    super(rows);
    Object.assign(this, { waiting: [], sending: null, stamp: null, changes: 0 });
    window.onpagehide = () => this.waiting.length && this.send(this.waiting.splice(0)).catch(() => {});
    window.onbeforeunload = (event) => { if (this.hasFailed || this.sending?.length > 50) event.preventDefault(); };
  }

  async load() {
    const changes = this.changes;
    const { stamp, rows } = await askJson(`${app.here}/decisions`);
    if (changes !== this.changes) return; // the answer is older than the page, and the next one will not be
    this.stamp = stamp;
    this.take(rows);
    this.onChange();
  }

  save(patches) {
    this.changes++;
    this.waiting = this.waiting.concat(patches);
    this.flush();
  }

  send(patches) {
    return askJson(`${app.here}/decisions`, { repairs: page.repairs, patches });
  }

  // One request at a time, so that they arrive in order. What fails is sent again with the next.
  async flush() {
    if (this.sending || !this.waiting.length) return;
    this.sending = this.waiting.splice(0);
    byId("saved").textContent = t("Saving…");
    try {
      const { before, after } = await this.send(this.sending);
      if (before === this.stamp) this.stamp = after; // or else another tab has decided too
      if (this.hasFailed) say("");
      this.hasFailed = false;
    } catch (error) {
      this.waiting = this.sending.concat(this.waiting);
      this.hasFailed = true;
      const values = { count: new Set(this.waiting.map(({ row }) => nameOf(row))).size, reason: error.message };
      say(values.count > 1 ? t("Not saved: {count} decisions. {reason}", values) : t("Not saved: 1 decision. {reason}", values));
    }
    this.sending = null;
    byId("saved").textContent = this.hasFailed ? t("Not saved") : t("Saved");
    if (!this.hasFailed) this.flush();
  }

  async follow(stamp) {
    if (this.waiting.length || this.sending) this.flush();
    else if (stamp !== this.stamp) await this.load();
  }
}

class ServedClips {
  constructor(rows) {
    Object.assign(this, { rows, cleanable: new Set(page.cleanable), versions: [t("Before cleaning"), t("After cleaning")] });
  }

  canCompare(index) {
    return this.cleanable.has(this.rows.get("row", index));
  }

  async open(index, isOther) {
    if (!this.rows.get("exists", index)) return { note: t("There is no file to play.") };
    // While an arrow key is held down, the rows that it passes are not fetched.
    const turn = this.turn = {};
    await new Promise((resume) => setTimeout(resume, 40));
    if (turn !== this.turn) return {};
    return ask(app.urlOfRow(this.rows.get("row", index)) + (isOther ? "?cleaned=1" : "")).then(async (sound) => ({ blob: await sound.blob() }), (error) => ({ note: error.message }));
  }
}

async function start() {
  const rows = await Rows.unpack();
  rows.columns.aside = rows.columns.row.map((row) => page.aside[row] ?? null);
  const decisions = new SavedDecisions(rows);
  await decisions.load();
  const table = new Table(rows, decisions, new ServedClips(rows));
  app.pick = (picks) => table.filter(picks);
  app.onState = (state) => ((state.check === app.state.check && !state.stale) || decisions.waiting.length ? decisions.follow(state.decisions) : location.reload());
  // The place in the table survives a reload.
  const place = `datacheck:${app.here}`;
  const last = JSON.parse(sessionStorage.getItem(place));
  const picks = location.hash.startsWith("#%7B") ? JSON.parse(decodeURIComponent(location.hash.slice(1))) : null;
  window.addEventListener("pagehide", () => app.isClosed || sessionStorage.setItem(place, JSON.stringify({ ...table.place, check: app.state.check })));
  history.replaceState(null, "", location.pathname);
  // After another check, the numbers of rows and findings are others.
  const isSame = last?.check === app.state.check;
  if (picks) table.filter(picks);
  else if (last) table.returnTo(isSame ? last : { ...last, picks: null, index: null });
  else table.goTo(table.shown[0]);
  table.focus();
  document.body.dataset.ready = "true";
}

document.addEventListener("DOMContentLoaded", () => start().catch((error) => say(error.message)));
