// What the reader has chosen to see. It all lives after the # of the address, so that a link or Back restores it.
// The selection is {dataSource, interval}, {task} or {document}; beside it stand filter, verdict, range and zooms.

const NO_SELECTION = { dataSource: null, interval: null, task: null, document: null };
const ZOOM_PREFIX = "zoom:";
const CHANGED = "addresschange";

const parameters = () => new URLSearchParams(location.hash.slice(1));

export const chosen = () => Object.fromEntries(parameters());

/** The address with these changes. An empty value removes its key. */
function hashWith(changes) {
  const next = parameters();
  for (const [key, value] of Object.entries(changes)) {
    if (value) next.set(key, value);
    else next.delete(key);
  }
  return `#${next}`;
}

/** The changes that select this, and nothing else. */
export const selecting = (selection) => ({ ...NO_SELECTION, ...selection });

export const currentSelection = () => Object.fromEntries(Object.keys(NO_SELECTION).map((key) => [key, chosen()[key]]));

export const hashSelecting = (selection) => hashWith(selecting(selection));

/** Changes of one `gesture` that follow each other, such as the letters of a filter, are one step for Back. */
export function choose(changes, gesture = null) {
  const hash = hashWith(changes);
  if (hash === (location.hash || "#")) return;
  const continues = gesture !== null && history.state?.gesture === gesture;
  history[continues ? "replaceState" : "pushState"]({ gesture }, "", hash);
  dispatchEvent(new Event(CHANGED));
}

export function onChoice(listener) {
  addEventListener("hashchange", listener);
  addEventListener(CHANGED, listener);
}

/** [start, end], or null. */
export function zoomOf(dataSource) {
  const range = chosen()[ZOOM_PREFIX + dataSource]?.split("/").map(Date.parse);
  return range?.length === 2 && range[0] < range[1] ? range : null;
}

/** The change that zooms a strip to a range, or out for null. */
export const zooming = (dataSource, range) => ({
  [ZOOM_PREFIX + dataSource]: range?.map((at) => new Date(at).toISOString()).join("/"),
});

export const endingZooms = () =>
  Object.fromEntries([...parameters().keys()].filter((key) => key.startsWith(ZOOM_PREFIX)).map((key) => [key, null]));
