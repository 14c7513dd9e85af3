// Polls the API, and keeps the page in step with its answers and with the address.
import { choose, chosen, currentSelection, endingZooms, onChoice, selecting, zoomOf } from "./address.js";
import { get, hasToken, setToken } from "./api.js";
import { attentionList } from "./attention.js";
import { closeDetails, focusDetails, keepInView, refreshDetails } from "./details.js";
import { arrange, byId, el, keepingFocus, update } from "./dom.js";
import { DAY, SECOND, count } from "./format.js";
import { requestList } from "./requests.js";
import { readRuns } from "./runs.js";
import { Strip } from "./strip.js";
import { showHealth, showSummary } from "./summary.js";
import { endedTaskList, taskTable } from "./tasks.js";
import { VERDICTS, darkScheme } from "./verdicts.js";

const REFRESH_MS = 3 * SECOND;
const PATIENCE_MS = 4 * SECOND; // after which the page says that tampd is silent, and goes on waiting
const MAX_CHEAP_RUNS = 5000; // so many are fetched at each refresh; more only when a count changes, or they are old
const RUNS_MAX_AGE_MS = 60 * SECOND;
const MAX_STRIPS = 100;
const MAX_TASKS = 15;
const MAX_TASK_QUERIES = 5; // a filter that leaves more datasources looks through the latest tasks of all
const MAX_SIFTED_TASKS = 200;
const MAX_REQUESTS = 5;
const RANGES = new Map([
  ["", { label: "All", length: null }],
  ["1y", { label: "1 y", length: 365 * DAY }],
  ["30d", { label: "30 d", length: 30 * DAY }],
  ["7d", { label: "7 d", length: 7 * DAY }],
  ["24h", { label: "24 h", length: DAY }],
]);

const strips = new Map(); // by datasource: those on the page
const verdictsByName = new Map(); // of all datasources, from readRuns()
let lastRuns = { counts: null, fetchedAt: 0, total: 0 };
let status = null;
let tasks = { open: [], ended: [], total: 0 };
let requests = { requests: [], total: 0 };
let shownSelection = null;

const filterText = () => (chosen().filter ?? "").trim().toLowerCase();

/** Those that need a person come first, and the unmanaged ones last. */
function matchingDataSources() {
  const { verdict } = chosen();
  const needsPerson = (entry) => VERDICTS.some((each) => each.needsPerson && entry.verdicts[each.name].intervals > 0);
  const text = filterText();
  return status.dataSources
    .filter((entry) => entry.dataSource.toLowerCase().includes(text) && entry.verdicts[verdict]?.intervals !== 0)
    .sort((a, b) => needsPerson(b) - needsPerson(a) || b.managed - a.managed);
}

function showStrips(matching) {
  const { dataSource, interval, range } = chosen();
  const now = Date.parse(status.snapshotTime);
  const length = RANGES.get(range)?.length;
  const shown = matching.filter((entry, i) => i < MAX_STRIPS || entry.dataSource === dataSource);
  const before = new Map(strips);
  strips.clear();
  for (const entry of shown) {
    const name = entry.dataSource;
    strips.set(name, before.get(name) ?? new Strip(name));
    strips.get(name).show({
      status: entry,
      verdicts: verdictsByName.get(name),
      range: zoomOf(name) ?? (length ? [now - length, now + length / 50] : null),
      selected: name === dataSource ? interval : null,
    });
  }
  arrange(
    byId("strips"),
    [...strips.values()].map((strip) => strip.element),
  );
  const none =
    status.dataSources.length === 0 ? "No datasource has segments or a config yet." : "No datasource matches.";
  const rest = matching.length - shown.length;
  update(
    byId("strips-rest"),
    shown.length === 0 && none,
    rest > 0 && `… and ${count(rest)} more, which the filter finds.`,
  );
}

function showTasks() {
  const text = filterText();
  const matches = (task) => task.dataSource.toLowerCase().includes(text);
  const open = tasks.open.filter(matches);
  byId("running-card").hidden = open.length === 0;
  update(byId("running"), open.length > 0 && taskTable(open));
  update(byId("tasks"), endedTaskList(tasks.ended.filter(matches).slice(0, MAX_TASKS), tasks.total, text !== ""));
}

function show() {
  const { filter = "", range = "" } = chosen();
  if (byId("filter").value !== filter) byId("filter").value = filter;
  for (const button of byId("ranges").children) button.ariaPressed = button.value === range;
  if (status === null) return;
  keepingFocus(() => {
    showSummary(status);
    update(byId("attention"), attentionList(status, verdictsByName));
    showStrips(matchingDataSources());
    showTasks();
    byId("requests-card").hidden = requests.total === 0;
    update(byId("requests"), requestList(requests));
  });
}

/** When the selection is new, what it names comes into view beside its details. */
async function showSelection() {
  await refreshDetails();
  const selection = currentSelection();
  if (JSON.stringify(selection) === shownSelection) return;
  shownSelection = JSON.stringify(selection);
  const row = [...document.querySelectorAll(".columns > div tr")].find((each) => each.dataset.key === selection.task);
  const element = selection.task ? row : strips.get(selection.dataSource)?.element;
  if (element) keepInView(element);
}

/** The selected strip is always fetched, so that it never contradicts its details. */
async function fetchRuns(fresh) {
  const counts = JSON.stringify(fresh.dataSources.map((entry) => [entry.dataSource, entry.verdicts]));
  const fetchesAll =
    lastRuns.total <= MAX_CHEAP_RUNS || counts !== lastRuns.counts || Date.now() - lastRuns.fetchedAt > RUNS_MAX_AGE_MS;
  const { dataSource } = chosen();
  if (!fetchesAll && !verdictsByName.has(dataSource)) return;
  const reply = await get("strips", fetchesAll ? {} : { dataSource });
  if (fetchesAll) {
    lastRuns = {
      counts,
      fetchedAt: Date.now(),
      total: reply.strips.reduce((sum, { runs }) => sum + runs.length / 4, 0),
    };
    verdictsByName.clear();
  }
  for (const strip of reply.strips)
    verdictsByName.set(strip.dataSource, readRuns(strip.runs, reply.verdicts, Date.parse(fresh.snapshotTime)));
}

async function fetchTasks(fresh) {
  const text = filterText();
  const names = fresh.dataSources.map((entry) => entry.dataSource).filter((name) => name.toLowerCase().includes(text));
  const open = (await get("tasks", { open: true })).tasks;
  const limit = open.length + MAX_TASKS;
  const queries =
    text === "" || names.length > MAX_TASK_QUERIES
      ? [{ limit: text === "" ? limit : MAX_SIFTED_TASKS }]
      : names.map((dataSource) => ({ dataSource, limit }));
  const replies = await Promise.all(queries.map((query) => get("tasks", query)));
  const ended = replies.flatMap((reply) => reply.tasks).filter((task) => task.outcome != null);
  const stillOpen = open.filter((task) => !ended.some(({ id }) => id === task.id));
  const total = replies.reduce((sum, reply) => sum + reply.total, 0) - stillOpen.length;
  if (text === filterText())
    tasks = { open: stillOpen, ended: ended.sort((a, b) => b.created.localeCompare(a.created)), total };
}

/** They come from the ledger, whose outage is told elsewhere. */
async function fetchRequests(fresh) {
  if (fresh.daemon.connections.ledger.state !== "down")
    requests = await get("requests", { limit: MAX_REQUESTS }).catch(() => requests);
}

function showFailure(error) {
  const locked = error.status === 401;
  showHealth(locked ? "locked" : error.status === 503 ? "starting" : "unreachable");
  byId("sign-in").hidden = !locked;
  byId("token-refused").hidden = !hasToken();
  byId("offline").hidden = locked;
  if (locked) document.querySelector("main").hidden = true;
  const cause = error.status ? error.message : `tampd does not answer (${error.message})`;
  update(byId("offline"), cause, status !== null && ". What follows is out of date.");
}

async function refresh() {
  const watchdog = setTimeout(() => showFailure(new Error(`silent for over ${PATIENCE_MS / SECOND} s`)), PATIENCE_MS);
  try {
    const fresh = await get("status").finally(() => clearTimeout(watchdog));
    await Promise.all([fetchRuns(fresh), fetchTasks(fresh), fetchRequests(fresh)]);
    status = fresh;
    showHealth(status.daemon.status);
    byId("sign-in").hidden = byId("offline").hidden = true;
    document.querySelector("main").hidden = false;
    show();
    await showSelection();
  } catch (error) {
    showFailure(error);
  }
}

/** A request that hangs delays no later one, so that a tampd which freezes at any moment is noticed. */
function poll() {
  let pending = 0;
  const tick = () => {
    if (document.hidden || pending > 1) return;
    pending++;
    refresh().finally(() => pending--);
  };
  tick();
  setInterval(tick, REFRESH_MS);
}

/** A link can't carry the token, so with one, the page fetches the document and shows it. */
function followLink(event) {
  const target = event.target.closest("a") ?? event.target.closest("tr[data-link]")?.querySelector("a");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (target.dataset.document && hasToken()) {
    choose(selecting({ document: target.dataset.document }));
  } else if (target.matches(".close")) {
    closeDetails();
  } else if (target.getAttribute("href").startsWith("#")) {
    if (event.target !== target && !getSelection().isCollapsed) return;
    location.hash = target.hash;
  } else {
    return;
  }
  event.preventDefault();
  if (!target.matches(".close")) focusDetails(target);
}

for (const [value, { label }] of RANGES) {
  const button = Object.assign(el("button", label), { value });
  button.addEventListener("click", () => {
    const gesture = `range ${Date.now()}`;
    choose({ range: value, ...endingZooms() }, gesture);
    if (strips.get(chosen().dataSource)?.isPanned) choose(selecting({}), gesture);
  });
  byId("ranges").append(button);
}
byId("legend").addEventListener("click", (event) => {
  const verdict = event.target.closest("button")?.value;
  if (verdict) choose({ verdict: verdict === chosen().verdict ? null : verdict });
});
byId("filter").addEventListener("input", () => choose({ filter: byId("filter").value }, "filter"));
byId("to-tasks").addEventListener("click", () => byId("tasks-title").scrollIntoView());
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  refresh();
});
addEventListener("click", followLink);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target !== byId("filter")) closeDetails();
});
onChoice(() => {
  show();
  if (status !== null) showSelection();
});
darkScheme.addEventListener("change", () => strips.forEach((strip) => strip.draw()));
poll();
