// Polls the API and keeps the page current. All URLs are relative, so the page also works below a proxy's prefix.
import { byId, el, update } from "./dom.js";
import { explanation } from "./explain.js";
import { DAY, SECOND, count } from "./format.js";
import { Strip } from "./strip.js";
import { showHealth, showSummary } from "./summary.js";
import { taskDetail, taskList } from "./tasks.js";
import { darkScheme } from "./verdicts.js";

const REFRESH_MS = 3 * SECOND;
const REQUEST_TIMEOUT_MS = 30 * SECOND;
const STRIPS_MAX_AGE_MS = 60 * SECOND; // they are also fetched whenever a count changes
const MAX_STRIPS = 100;
const MAX_TASKS = 15;
const MAX_EXPLAINED = 10;
const TOKEN_KEY = "tamp-token";
const RANGES = [
  ["All", null],
  ["1 y", 365 * DAY],
  ["30 d", 30 * DAY],
  ["7 d", 7 * DAY],
  ["24 h", DAY],
];

const strips = new Map(); // by datasource: those on the page
let status = null;
let packed = { counts: null, fetchedAt: 0, verdicts: [], runs: new Map() }; // from /v1/strips
let rangeLength = null;

async function get(path, parameters = {}) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const reply = await fetch(`v1/${path}?${new URLSearchParams(parameters)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  const body = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(body.error.message), { status: reply.status });
  return body;
}

const selection = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function markSelection() {
  const { dataSource, interval } = selection();
  for (const [name, strip] of strips) strip.setSelected(name === dataSource ? (interval ?? null) : null);
}

function loadRuns(name, strip) {
  strip.setRuns(packed.runs.get(name) ?? [], packed.verdicts, Date.parse(status.snapshotTime));
}

function applyRange(endZoom) {
  const now = Date.parse(status.snapshotTime);
  for (const strip of strips.values())
    strip.setRange(rangeLength && [now - rangeLength, now + rangeLength / 50], endZoom);
}

/** Managed datasources come first. Strips that stay on the page keep their zoom and focus. */
function showStrips() {
  const filter = byId("filter").value.toLowerCase();
  const matching = status.dataSources
    .filter((entry) => entry.dataSource.toLowerCase().includes(filter))
    .sort((a, b) => b.managed - a.managed);
  const before = new Map(strips);
  strips.clear();
  for (const entry of matching.slice(0, MAX_STRIPS)) {
    const strip = before.get(entry.dataSource) ?? new Strip(entry.dataSource);
    if (!before.has(entry.dataSource)) loadRuns(entry.dataSource, strip);
    strip.setStatus(entry);
    strips.set(entry.dataSource, strip);
  }
  applyRange(false);
  markSelection();

  const holder = byId("strips");
  const elements = [...strips.values()].map((strip) => strip.element);
  if (elements.length !== holder.children.length || elements.some((element, i) => element !== holder.children[i])) {
    holder.replaceChildren(...elements);
  }
  const rest = matching.length - strips.size;
  update(
    byId("strips-rest"),
    matching.length === 0 && "There is no such datasource.",
    rest > 0 && `… and ${count(rest)} more, which the filter finds.`,
  );
}

async function refreshRuns() {
  const counts = JSON.stringify(status.dataSources.map((entry) => [entry.dataSource, entry.verdicts]));
  if (counts === packed.counts && Date.now() - packed.fetchedAt < STRIPS_MAX_AGE_MS) return;
  const reply = await get("strips");
  const runs = new Map(reply.strips.map((entry) => [entry.dataSource, entry.runs]));
  packed = { counts, fetchedAt: Date.now(), verdicts: reply.verdicts, runs };
  for (const [name, strip] of strips) loadRuns(name, strip);
}

function panel(title, body) {
  const close = Object.assign(el("a.close", "×"), { href: "#none", ariaLabel: "Close" });
  return [el("div.bar", el("h2", title), close), body];
}

async function describe({ task, dataSource, interval }) {
  if (task) {
    const reply = await get(`tasks/${encodeURIComponent(task)}`);
    return panel(["Task on ", el("bdi", reply.dataSource)], taskDetail(reply));
  }
  if (dataSource && interval) {
    return panel(
      el("bdi", dataSource),
      explanation(await get("explain", { dataSource, interval, limit: MAX_EXPLAINED })),
    );
  }
  return [
    el("h2", "Details"),
    el("p.lead.faint", "Click an interval to see why it has its verdict, or a task to see its phases."),
    el(
      "p.faint",
      "Drag across a strip to zoom in, and double-click to zoom out. The arrow keys step through its intervals.",
    ),
  ];
}

async function refreshDetail() {
  const hash = location.hash;
  const content = await describe(selection()).catch((error) => panel("Details", el("p.notice.bad", error.message)));
  if (hash === location.hash) update(byId("detail"), content);
}

function showFailure(error) {
  const locked = error.status === 401;
  showHealth(locked ? "locked" : error.status === 503 ? "starting" : "unreachable");
  byId("sign-in").hidden = !locked;
  byId("token-refused").hidden = sessionStorage.getItem(TOKEN_KEY) === null;
  byId("offline").hidden = locked;
  if (locked) document.querySelector("main").hidden = true;
  const cause = error.status ? error.message : `tampd does not answer (${error.message})`;
  update(byId("offline"), cause, status !== null && ". What follows is out of date.");
}

async function refresh() {
  try {
    const [fresh, tasks] = await Promise.all([get("status"), get("tasks", { limit: MAX_TASKS })]);
    status = fresh;
    await refreshRuns();
    byId("sign-in").hidden = byId("offline").hidden = true;
    document.querySelector("main").hidden = false;
    showSummary(status);
    showStrips();
    update(byId("tasks"), taskList(tasks));
    await refreshDetail();
  } catch (error) {
    showFailure(error);
  }
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, REFRESH_MS);
}

for (const [label, length] of RANGES) {
  const button = Object.assign(el("button", label), { ariaPressed: length === rangeLength });
  button.addEventListener("click", () => {
    rangeLength = length;
    for (const other of byId("ranges").children) other.ariaPressed = other === button;
    applyRange(true);
  });
  byId("ranges").append(button);
}

byId("filter").addEventListener("input", showStrips);
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
  refresh();
});
addEventListener("hashchange", () => {
  markSelection();
  refreshDetail();
});
darkScheme.addEventListener("change", () => strips.forEach((strip) => strip.draw()));
poll();
