// The top of the page: the daemon's health, notices, the totals and the legend, all from /v1/status.
import { byId, el, update } from "./dom.js";
import * as format from "./format.js";
import { VERDICTS, swatch } from "./verdicts.js";

const MAX_NOTICES = 5;

export function showHealth(status) {
  const tone = { leader: "good", standby: "", starting: "warning" }[status] ?? "bad";
  byId("health").className = `tag ${tone}`;
  update(byId("health"), status);
}

function notices(status) {
  const idle = status.runners.every((runner) => !runner.enabled);
  const all = [
    status.outageSince &&
      el(
        "p.notice.bad",
        `Unrelated tasks have been failing since ${format.instant(status.outageSince)}. Only probes start until one succeeds.`,
      ),
    status.paused && el("p.notice", "All datasources are paused, until ", el("code", "tampctl resume"), "."),
    idle &&
      el(
        "p.notice",
        `No task can start. ${status.runners.map((runner) => `${runner.name}: ${runner.reason}`).join("; ")}`,
      ),
    ...status.errors.map((problem) => el("p.notice.bad", problem.message)),
    ...status.warnings.map((problem) => el("p.notice", problem.message)),
  ].filter(Boolean);
  return [
    all.slice(0, MAX_NOTICES),
    all.length > MAX_NOTICES &&
      el("p.notice", `… and ${all.length - MAX_NOTICES} more; `, el("code", "tampctl status --json"), " lists them."),
  ];
}

/** The figure and the note of the card that says what compaction has gained so far. */
function gained({ tasks, segments, bytes }) {
  if (tasks === 0) return ["–", "no task has published yet"];
  const saved = bytes.before - bytes.after;
  const fewer = segments.before - segments.after;
  return [
    `${format.bytes(Math.abs(saved))} ${saved < 0 ? "more" : "less"}`,
    `${format.counted(Math.abs(fewer), fewer < 0 ? "more segment" : "fewer segment")}, by ${format.counted(tasks, "task")}`,
  ];
}

function cards({ intervals, segments, bytes, verdicts, forecast, gains, slots, runners }) {
  const card = (title, figure, note) => el("div.card", el("h2", title), el("strong", figure), el("p", note));
  const managed = intervals - verdicts.unmanaged.intervals;
  const compacted = verdicts.compacted.intervals;
  const work = forecast.tasks > 0;
  const basis =
    forecast.durationMs == null
      ? "nothing can run now"
      : forecast.fromHistory
        ? "at the speed of past tasks"
        : "a cautious guess";
  const enabled = runners.filter((runner) => runner.enabled).map((runner) => runner.name);
  return [
    // Rounded down, so that only what is complete reads 100%.
    card(
      "Compacted",
      managed > 0 ? `${Math.floor((100 * compacted) / managed)}%` : "–",
      `${format.count(compacted)} of ${format.counted(managed, "managed interval")}`,
    ),
    card(
      "Segments",
      format.count(segments),
      format.bytes(bytes) + (work ? `; ${format.count(forecast.segmentsAfter)} afterwards` : ""),
    ),
    card("Gained", ...gained(gains)),
    card("To rewrite", format.bytes(forecast.rewriteBytes), `in ${format.counted(forecast.tasks, "task")}`),
    card(
      "Time to finish",
      work ? format.duration(forecast.durationMs) : "–",
      work ? basis : "nothing is waiting to run",
    ),
    card("Slots in use", `${slots.used} of ${slots.total}`, `runners: ${enabled.join(", ") || "none"}`),
  ];
}

function legend({ verdicts }) {
  return Object.entries(verdicts).map(([name, { intervals }]) => {
    const item = el(
      intervals > 0 ? "li" : "li.absent",
      swatch(name),
      name,
      intervals > 0 && el("b", format.count(intervals)),
    );
    item.title = VERDICTS.find((verdict) => verdict.name === name).meaning;
    return item;
  });
}

export function showSummary(status) {
  const cluster = status.sandbox ? "sandbox" : status.druidVersion ? `Druid ${status.druidVersion}` : "no Overlord";
  showHealth(status.daemon.status);
  update(byId("about"), `${cluster} · segments as of ${format.instant(status.snapshotTime)} UTC`);
  update(byId("notices"), notices(status));
  update(byId("summary"), cards(status));
  update(byId("legend"), legend(status));
}
