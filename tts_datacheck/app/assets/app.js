
// Every page of the app. The server holds all state: a page sends its forms, and asks whether it is out of date.

const gone = () => t("datacheck is not running. Start it again, and it carries on from what was saved.");
const POLL_MS = { working: 250, idle: 1500 };

function say(sentence) {
  Object.assign(byId("alert"), { textContent: sentence, hidden: !sentence });
}

// Throws a sentence for the user.
async function ask(url, sent) {
  const body = sent && JSON.stringify(sent);
  // A browser finishes a small request even if its tab is closed.
  const options = body && { method: "POST", body, headers: { "Content-Type": "application/json" }, keepalive: body.length < 15000 };
  const response = await fetch(url, options).catch(() => { throw new Error(gone()); });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? gone());
}

const askJson = async (url, sent) => (await ask(url, sent)).json();

async function submit(event) {
  const form = event.target;
  if (form.method === "get") return document.body.classList.add("busy");
  if (form.method !== "post") return;
  event.preventDefault();
  if (document.body.classList.contains("busy") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  document.body.classList.add("busy");
  say("");
  try {
    const { go, answer, closed } = await askJson(form.getAttribute("action"), Object.fromEntries(new FormData(form, event.submitter)));
    if (go) return go === location.pathname ? location.reload() : location.assign(go);
    if (answer) byId("answer").innerHTML = answer; // the server has escaped the user's text
    if (answer) byId("answer").scrollIntoView({ block: "nearest" });
    if (closed) showClosed();
    if (form.matches(".working")) Object.assign(byId("stop"), { disabled: true, textContent: t("Stopping…") });
  } catch (error) {
    say(error.message);
  }
  document.body.classList.remove("busy");
}

function showClosed() {
  app.isClosed = true;
  document.body.replaceChildren(byId("alert"), element("h1", "closed", t("datacheck has stopped. You can close this tab.")));
}

function showProgress({ label, done, total, unit }) {
  const isBetweenStages = done >= total;
  if (isBetweenStages) byId("progress").removeAttribute("value");
  else byId("progress").value = done / total;
  byId("stage").textContent = isBetweenStages ? t("Working") : t("{label}: {done} of {total} {unit}", { label, done, total, unit });
}

// The slider only sets the field after it, so a value that was given in the terminal stays until it is moved.
function enableSlider(slider) {
  const [field, speakers] = [slider.nextElementSibling, JSON.parse(slider.dataset.speakers)];
  const most = speakers.reduce((one, other) => Math.max(one, other), 0) / 60;
  const step = most > 100 ? 1 : most > 2 ? 0.1 : 0.01;
  const within = (minutes) => speakers.reduce((sum, own) => sum + Math.min(own, minutes * 60), 0);
  // In the headline's unit.
  const duration = (seconds) => slider.dataset.all.replace(/[\d,.]+/, (seconds / slider.dataset.unit).toFixed(1));
  const describe = () => {
    const values = { kept: duration(within(field.value)), all: slider.dataset.all, each: duration(field.value * 60) };
    const kept = speakers.length > 1 ? t("About {kept} of {all} stay: up to {each} of each speaker.", values) : t("About {kept} of {all} stay.", values);
    byId("minutes-left").textContent = field.value ? kept : t("All {all} stay. Move it to keep only the best.", values);
  };
  Object.assign(slider, { min: step, max: (Math.ceil(most / step) * step).toFixed(2), step });
  slider.value = field.value || slider.max;
  slider.oninput = () => {
    field.value = slider.valueAsNumber < Number(slider.max) ? slider.value : "";
    describe();
  };
  describe();
}

// A cookie, unlike storage, reaches the server, and holds when the app starts on another port.
function switchLanguage({ target }) {
  document.cookie = `datacheck-language=${target.value}; path=/; max-age=31536000; samesite=strict`;
  location.reload();
}

const app = {
  // The review replaces these two.
  onState(state) {
    if (state.stale || state.job !== app.state.job || state.running !== app.state.running) location.reload();
    else if (state.progress && byId("progress")) showProgress(state.progress);
    else if (state.decisions !== app.state.decisions && document.body.matches(".check-page, .repair-page, .train-page")) location.reload();
  },
  pick: (picks) => location.assign(`${app.here}/review#${encodeURIComponent(JSON.stringify(picks))}`),
  urlOfRow: (row) => `${app.here}/audio/${app.state.check}/${row}`,
};

// Only a page with results can be out of date. It asks at once when the user comes back from another window.
function asksForFiles() {
  return Boolean(document.body.dataset.results) && !(Date.now() < app.filesDue);
}

// Looking at every file takes at most a tenth of the time.
async function askState() {
  const [withFiles, start] = [asksForFiles(), Date.now()];
  const state = await askJson(`${app.here}/state${withFiles ? "?files=1" : ""}`);
  if (withFiles) app.filesDue = start + 10 * (Date.now() - start);
  return state;
}

async function watch() {
  try {
    const state = document.hidden ? null : await askState();
    if (byId("alert").textContent === gone()) say("");
    if (state) await app.onState(state);
  } catch (error) {
    if (!app.isClosed && !byId("alert").textContent.endsWith(error.message)) say(error.message);
  }
  if (!app.isClosed) setTimeout(watch, byId("progress") ? POLL_MS.working : POLL_MS.idle);
}

document.addEventListener("DOMContentLoaded", () => {
  const { here, state } = document.body.dataset;
  Object.assign(app, { here, state: state && JSON.parse(state) });
  enliven((picks) => app.pick(picks), app.urlOfRow);
  byId("alert").onclick = () => say("");
  byId("language-switch").onchange = switchLanguage;
  document.onsubmit = submit;
  window.onfocus = () => { app.filesDue = 0; };
  window.onpageshow = () => document.body.classList.remove("busy");
  byId("options")?.addEventListener("input", () => byId("plan").classList.add("changed"));
  document.querySelectorAll("[data-speakers]").forEach(enableSlider);
  byId(location.hash.slice(1))?.focus();
  document.querySelector("[data-starts]")?.click();
  if (state) watch();
});
