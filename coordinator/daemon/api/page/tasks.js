// The list of tasks, and one task's report with its Gantt chart.
import { command, prose } from "./commands.js";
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

/** So far, if it still runs. */
function timeTaken({ started, finished, outcome }) {
  const end = outcome == null ? Date.now() : finished && Date.parse(finished);
  return format.duration(started && end && Math.max(end - Date.parse(started), 0));
}

/** A narrow screen drops the last columns. */
export function taskTable(tasks) {
  const rows = tasks.map((task) => [
    link({ task: task.id }, stateTag(task)),
    el("bdi", task.dataSource),
    format.interval(task.interval),
    timeTaken(task),
    format.bytes(task.inputBytes),
    `${task.mode}, ${task.runner}`,
    format.instant(task.created),
  ]);
  return table(
    ["State", "Datasource", "Interval", ">Took", ">Input", "Work", "Created"],
    rows,
    tasks.map(({ id }) => id),
  );
}

export function endedTaskList(tasks, total, isFiltered) {
  if (tasks.length === 0)
    return el("p.faint", isFiltered ? "No recent task matches the filter." : "No task has ended yet.");
  return [taskTable(tasks), total > tasks.length && el("p.faint", command("tasks"), " lists the older ones too.")];
}

/** A phase that has no duration yet lasts until the last heartbeat. null if it has no start. */
function spanOf(report, phase) {
  if (phase.start == null) return null;
  const start = Date.parse(phase.start);
  return [start, start + Math.max(phase.durationMs ?? (Date.parse(report.updated) - start || 0), 0)];
}

/** A task that failed without saying where did so in the last phase that it began. */
function phaseLook(phase, { outcome, report }) {
  const hasFailure = (each) => each.subtasks.failed > 0 || each.errors.length > 0;
  const isBlamed =
    outcome === "failed" &&
    !report.phases.some(hasFailure) &&
    phase === report.phases.findLast((each) => each.start != null);
  if (hasFailure(phase) || isBlamed) return ".failed";
  return outcome == null && phase.name === report.phase ? ".live" : "";
}

function gantt(task) {
  const { report } = task;
  const spans = report.phases.map((phase) => spanOf(report, phase));
  const edges = spans.filter(Boolean).flat();
  const start = Math.min(...edges);
  const length = Math.max(Math.max(...edges) - start, 1);
  const rows = report.phases.map((phase, i) => {
    const track = el("div.track");
    if (spans[i]) {
      const bar = el(`div.span${phaseLook(phase, task)}`);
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

function reportParts(task) {
  const { report } = task;
  const totals = FIGURES.filter(([key]) => report.totals[key] != null).map(([key, label, show]) => [
    label,
    show(report.totals[key]),
  ]);
  return [
    report.phases.length > 0 && [el("h3", "Phases"), gantt(task), el("h3", "Work in each phase"), phaseTable(report)],
    report.phases.map((phase) => phase.errors.map((error) => el("p.notice.bad", `${phase.name}: ${error}`))),
    totals.length > 0 && [el("h3", "Totals"), facts(totals)],
    report.published?.intervals.length > 0 && publishedPart(report.published),
  ];
}

export function taskDetail(task) {
  const { report } = task;
  return [
    el("p.faint", el("code", task.id)),
    el("p.lead", stateTag(task)),
    task.error != null && el("p.notice.bad", prose(task.error, task)),
    task.finding != null && el("p.notice.bad", prose(`Audit: ${task.finding}`, task)),
    report?.note != null && el("p.notice", report.note),
    facts([
      ["Interval", link({ dataSource: task.dataSource, interval: task.interval }, format.interval(task.interval))],
      ["Started because", task.reason && prose(task.reason)],
      ["Work", `${task.mode}, on the ${task.runner} runner`],
      ["Slots", task.slots && format.count(task.slots)],
      ["Input", `${format.counted(task.inputSegments, "segment")}, ${format.bytes(task.inputBytes)}`],
      ["Created", format.instant(task.created)],
      [task.outcome == null ? "Running for" : "Took", task.started && timeTaken(task)],
      ["Speed", report?.rowsPerSecond && `${format.count(report.rowsPerSecond)} rows/s`],
    ]),
    report && reportParts(task),
  ];
}
