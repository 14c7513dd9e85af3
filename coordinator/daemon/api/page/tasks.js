// The list of tasks, and one task's report with its Gantt chart.
import { el, facts, link, table } from "./dom.js";
import * as format from "./format.js";

const TONES = { succeeded: ".good", failed: ".bad", no_progress: ".bad", declined: ".warning", lost: ".warning" };
const MAX_PUBLISHED_INTERVALS = 20;

const FIGURES = [
  ["rowsIn", "Rows in", format.count],
  ["rowsFiltered", "Rows filtered", format.count],
  ["rowsUnparseable", "Rows unparseable", format.count],
  ["rowsOut", "Rows out", format.count],
  ["bytesIn", "Bytes in", format.bytes],
  ["bytesOut", "Bytes out", format.bytes],
  ["spills", "Spills", format.count],
  ["fetchMs", "Fetch time", format.duration],
  ["segments", "Segments made", format.count],
];

export function stateTag(task) {
  const progress = task.progress == null ? "" : ` ${Math.floor(task.progress * 100)}%`;
  return el(`span.tag${TONES[task.outcome] ?? ""}`, task.outcome ?? task.state + progress);
}

function timeTaken(task) {
  return format.duration(
    task.started && task.finished && Math.max(Date.parse(task.finished) - Date.parse(task.started), 0),
  );
}

export function taskList({ tasks, total }) {
  if (total === 0) return el("p.faint", "No task has run yet.");
  const rows = tasks.map((task) => [
    link({ task: task.id }, format.instant(task.created)),
    el("bdi", task.dataSource),
    format.interval(task.interval),
    `${task.mode}, ${task.runner}`,
    format.bytes(task.inputBytes),
    timeTaken(task),
    stateTag(task),
  ]);
  return [
    table(["Created", "Datasource", "Interval", "Work", ">Input", ">Took", ">State"], rows),
    total > tasks.length &&
      el(
        "p.faint",
        `… and ${format.count(total - tasks.length)} older ones; `,
        el("code", "tampctl tasks"),
        " lists them.",
      ),
  ];
}

/** A phase that has no duration yet lasts until the last heartbeat. null if it has no start. */
function spanOf(report, phase) {
  if (phase.start == null) return null;
  const start = Date.parse(phase.start);
  return [start, start + Math.max(phase.durationMs ?? (Date.parse(report.updated) - start || 0), 0)];
}

function gantt(report) {
  const spans = report.phases.map((phase) => spanOf(report, phase));
  const edges = spans.filter(Boolean).flat();
  const start = Math.min(...edges);
  const length = Math.max(Math.max(...edges) - start, 1);
  const rows = report.phases.map((phase, i) => {
    const track = el("div.track");
    if (spans[i]) {
      const bar = el(`div.span${phase.subtasks.failed > 0 ? ".failed" : phase.name === report.phase ? ".live" : ""}`);
      bar.style.left = `min(${(100 * (spans[i][0] - start)) / length}%, 100% - 3px)`;
      bar.style.width = `${(100 * (spans[i][1] - spans[i][0])) / length}%`;
      track.append(bar);
    }
    return [el("span", phase.name), track, el("span.number.faint", format.duration(phase.durationMs))];
  });
  return el(
    "div.gantt",
    rows,
    edges.length > 0 && el("div.axis", el("span", "0"), el("span", format.duration(length))),
  );
}

/** Leaves out the columns that this runner can't fill. */
function phaseTable({ phases }) {
  const done = ({ succeeded, failed, expected }) =>
    format.count(succeeded) +
    (expected == null ? "" : `/${format.count(expected)}`) +
    (failed > 0 ? `, ${failed} failed` : "");
  const columns = [
    [">Rows in", (phase) => phase.figures.rowsIn?.total, format.count],
    [">Rows out", (phase) => phase.figures.rowsOut?.total, format.count],
    [">CPU", (phase) => phase.cpuMs, format.duration],
    [">Waiting", (phase) => phase.waitMs, format.duration],
  ].filter(([, get]) => phases.some((phase) => get(phase) != null));
  return table(
    ["Phase", ">Done", ...columns.map(([heading]) => heading)],
    phases.map((phase) => [phase.name, done(phase.subtasks), ...columns.map(([, get, show]) => show(get(phase)))]),
  );
}

function publishedPart({ intervals, rowsPerSegment: rows }) {
  return [
    el("h3", "Published"),
    table(
      ["Interval", ">Segments", ">Size", ">Rows"],
      intervals
        .slice(0, MAX_PUBLISHED_INTERVALS)
        .map((entry) => [
          format.interval(entry.interval),
          format.count(entry.segments),
          format.bytes(entry.bytes),
          format.count(entry.rows),
        ]),
    ),
    intervals.length > MAX_PUBLISHED_INTERVALS &&
      el("p.faint", `… and ${format.count(intervals.length - MAX_PUBLISHED_INTERVALS)} more`),
    rows?.min < rows?.max && el("p.faint", `${format.count(rows.min)} to ${format.count(rows.max)} rows in a segment`),
  ];
}

function reportParts(report) {
  const totals = FIGURES.filter(([key]) => report.totals[key] != null).map(([key, label, show]) => [
    label,
    show(report.totals[key]),
  ]);
  return [
    report.phases.length > 0 && [el("h3", "Phases"), gantt(report), el("h3", "Work in each phase"), phaseTable(report)],
    report.phases.map((phase) => phase.errors.map((error) => el("p.notice.bad", `${phase.name}: ${error}`))),
    totals.length > 0 && [el("h3", "Totals"), facts(totals)],
    report.published?.intervals.length > 0 && publishedPart(report.published),
  ];
}

export function taskDetail(task) {
  const { report } = task;
  return [
    el("p.faint", el("code", task.id)),
    el("p.lead", stateTag(task), " ", task.reason),
    task.error != null && el("p.notice.bad", task.error),
    task.finding != null && el("p.notice.bad", `Audit: ${task.finding}`),
    report?.note != null && el("p.notice", report.note),
    facts([
      ["Interval", link({ dataSource: task.dataSource, interval: task.interval }, format.interval(task.interval))],
      ["Work", `${task.mode}, on the ${task.runner} runner`],
      ["Slots", task.slots && format.count(task.slots)],
      ["Input", `${format.counted(task.inputSegments, "segment")}, ${format.bytes(task.inputBytes)}`],
      ["Created", format.instant(task.created)],
      ["Took", task.started && task.finished && timeTaken(task)],
      ["Speed", report?.rowsPerSecond && `${format.count(report.rowsPerSecond)} rows/s`],
    ]),
    report && reportParts(report),
  ];
}
