// The panel that describes what is selected. On a narrow screen it is a sheet at the bottom.
import { choose, currentSelection, selecting } from "./address.js";
import { get, getText } from "./api.js";
import { byId, el, link, update } from "./dom.js";
import { explanation } from "./explain.js";
import { taskDetail } from "./tasks.js";

const MAX_EXPLAINED = 10;
const DOCUMENTS = { metrics: "metrics", status: "v1/status" };

const panel = document.querySelector("aside");
let opener = null; // gets the focus back
let wantsFocus = false; // once it is shown

function titled(title, body) {
  const close = Object.assign(link({}, "×"), { className: "close", ariaLabel: "Close" });
  return [el("div.bar", el("h2", title), close), body];
}

async function describe({ task, dataSource, interval, document: name }) {
  if (task) {
    const reply = await get(`tasks/${encodeURIComponent(task)}`);
    return titled(["Task on ", el("bdi", reply.dataSource)], taskDetail(reply));
  }
  if (dataSource && interval)
    return titled(
      el("bdi", dataSource),
      explanation(await get("explain", { dataSource, interval, limit: MAX_EXPLAINED })),
    );
  if (Object.hasOwn(DOCUMENTS, name))
    return titled(`/${DOCUMENTS[name]}`, el("pre", new Text(await getText(DOCUMENTS[name]))));
  return [
    el("h2", "Details"),
    el("p.lead.faint", "Click an interval to see why it has its verdict, or a task to see its phases."),
    el(
      "p.faint",
      "Drag across a strip to zoom in, and double-click to zoom out. The arrow keys step through its intervals.",
    ),
  ];
}

export async function refreshDetails() {
  const asked = JSON.stringify(currentSelection());
  const content = await describe(currentSelection()).catch((error) =>
    titled("Details", el("p.notice.bad", error.message)),
  );
  if (asked !== JSON.stringify(currentSelection())) return;
  update(byId("detail"), content);
  if (wantsFocus) panel.focus({ preventScroll: true });
  wantsFocus = false;
}

/** Scrolls until neither the header nor the sheet covers the element. */
export function keepInView(element) {
  const box = element.getBoundingClientRect();
  const top = document.querySelector("header").getBoundingClientRect().bottom;
  const bottom = getComputedStyle(panel).position === "fixed" ? panel.getBoundingClientRect().top : innerHeight;
  scrollBy(0, Math.min(Math.max(box.bottom - bottom, 0), box.top - top));
}

/** For a link that is being followed: Tab goes on in the panel, and closing that comes back to the link. */
export function focusDetails(from) {
  if (!panel.contains(from)) opener = from;
  wantsFocus = true;
}

export function closeDetails() {
  if (panel.contains(document.activeElement)) opener?.focus();
  choose(selecting({}));
}
