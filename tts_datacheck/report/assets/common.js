// What every page needs, in the report and in the app.

const byId = (id) => document.getElementById(id);

// Our words in the page's language, by their English. The catalogues take each text that is written out in a call.
let pageWords;
function t(english, values) {
  pageWords ??= new Map(Object.entries(JSON.parse(byId("words").textContent)));
  const own = pageWords.get(english) ?? english;
  return values ? own.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString("en")) : own;
}

// A row's detail. Those that differ only in their numbers share one entry, with stand-ins for the numbers.
const [NUMBER, STAND_IN] = [/[0-9]+(?:\.[0-9]+)?/g, /98765[0-9]{4}/g];
function translateDetail(english) {
  const own = t(english);
  if (own !== english) return own;
  const wording = english.replace(NUMBER, "0");
  const shared = [...pageWords.keys()].find((key) => key.match(STAND_IN) && key.replace(NUMBER, "0") === wording);
  if (!shared) return english;
  return t(shared).replace(STAND_IN, (standIn) => english.match(NUMBER)[shared.match(NUMBER).indexOf(standIn)]);
}

function element(tag, className, text, properties) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" }, properties);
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

function copyCommand(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).then(() => { button.textContent = t("Copied"); }, () => {});
}

function switchTheme() {
  const dark = (document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  stored.set("theme", document.documentElement.dataset.theme = dark ? "light" : "dark");
}

// A chart is one stop for the Tab key. Arrow keys then step through its marks, and Enter picks one.
function stepThroughMarks(chart, event, pick) {
  const marks = [...chart.querySelectorAll("[data-picks]")];
  const place = marks.findIndex((mark) => mark.classList.contains("current"));
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (event.key === "Enter" && place >= 0) pick(JSON.parse(marks[place].dataset.picks));
  if (!step || !marks.length) return;
  marks[place]?.classList.remove("current");
  const next = marks.at((place + step) % marks.length);
  next.classList.add("current");
  chart.parentElement.querySelector("output").textContent = next.textContent;
}

// The button beside a finding's example. One clip plays at a time.
const example = new Audio();
function playExample(button, url) {
  const playing = document.querySelector('[data-play][aria-pressed="true"]');
  playing?.setAttribute("aria-pressed", false);
  example.pause();
  if (playing === button) return;
  button.setAttribute("aria-pressed", true);
  example.onended = () => button.setAttribute("aria-pressed", false);
  example.onerror = () => button.replaceWith(element("span", "quiet", t("(cannot be played here)")));
  example.src = url;
  example.play().catch(() => {}); // onerror has told the user
}

// `pick` shows the rows of a finding or of a chart's mark, and `urlOfRow` gives a clip to play.
function enliven(pick, urlOfRow) {
  byId("theme").onclick = switchTheme;
  for (const chart of document.querySelectorAll("svg[tabindex]")) chart.onkeydown = (event) => stepThroughMarks(chart, event, pick);
  document.addEventListener("click", ({ target }) => {
    const { picks, finding, play } = target.closest("[data-picks], [data-finding], [data-play]")?.dataset ?? {};
    if (target.matches(".copy")) copyCommand(target);
    if (picks) pick(JSON.parse(picks));
    if (finding) pick({ finding: Number(finding) });
    if (play) playExample(target, urlOfRow(Number(play)));
  });
}

if (stored.get("theme")) document.documentElement.dataset.theme = stored.get("theme");
