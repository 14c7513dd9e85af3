// Builds elements. Text only ever becomes text nodes, so no name can turn into markup.
import { hashSelecting } from "./address.js";

const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Shows control characters, and those that reorder text, rather than obeying them. */
export function printable(text) {
  return String(text).replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (c) => ESCAPES[c] ?? `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** el("p.faint", "text", child, [more]). Children that are null, undefined or false are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  element.append(
    ...children
      .flat(Infinity)
      .filter((child) => child != null && child !== false)
      .map((child) => (child instanceof Node ? child : printable(child))),
  );
  return element;
}

export const byId = (id) => document.getElementById(id);

/** A link that selects something, and keeps the rest of the address. */
export function link(selection, ...children) {
  return Object.assign(el("a", children), { href: hashSelecting(selection) });
}

/** Names an element among its siblings, so that update() finds it again wherever it stands. */
export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

/** A heading that starts with ">" aligns its column right. A click on a row follows its link, if it has one. */
export function table(headings, rows, keys = null) {
  const kind = (column) => (headings[column].startsWith(">") ? ".number" : "");
  const body = rows.map((cells, i) => {
    const row = el(
      "tr",
      cells.map((cell, column) => el(`td${kind(column)}`, cell)),
    );
    if (row.querySelector("a")) row.dataset.link = "";
    return keys ? keyed(keys[i], row) : row;
  });
  const head = el(
    "tr",
    headings.map((text, column) => el(`th${kind(column)}`, text.replace(">", ""))),
  );
  return el("table", el("thead", head), el("tbody", body));
}

/** Labels and values. A pair without a value is left out. */
export function facts(pairs) {
  return el(
    "dl",
    pairs
      .filter(([, value]) => value)
      .map(([label, value]) => [keyed(label, el("dt", label)), keyed(label, el("dd", value))]),
  );
}

/** Makes these the children. A node that is moved loses its focus and selected text, so those in order stay put. */
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const old of [...parent.childNodes]) if (!wanted.has(old)) old.remove();
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

function copyAttributes(old, fresh) {
  // Whether a <details> is open is the reader's choice.
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style")
      old.style.cssText = value; // the content security policy forbids the attribute
    else old.setAttribute(name, value);
  }
}

/** The node to keep: the old one, brought up to date, unless it is a picture. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof HTMLCanvasElement) return fresh;
  if (old instanceof Text) {
    old.data = fresh.data;
  } else {
    copyAttributes(old, fresh);
    patchChildren(old, fresh);
  }
  return old;
}

function patchChildren(old, fresh) {
  const nameOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spares = new Map();
  for (const node of [...old.childNodes].reverse()) {
    if (!spares.has(nameOf(node))) spares.set(nameOf(node), []);
    spares.get(nameOf(node)).push(node);
  }
  const kept = [...fresh.childNodes].map((node) => {
    const spare = spares.get(nameOf(node))?.pop();
    return spare ? patch(spare, node) : node;
  });
  arrange(old, kept);
}

/** Changes only what differs, so that a refresh takes away neither focus nor selected text. */
export function update(parent, ...children) {
  patchChildren(parent, el("div", children));
}

/** Follows a focused row that `change` moves elsewhere, as a task does when it ends. */
export function keepingFocus(change) {
  const focused = document.activeElement;
  const key = focused.closest("tr")?.dataset.key;
  change();
  if (focused === document.activeElement) return;
  const row = [...document.querySelectorAll("tr[data-key]")].find((each) => each.dataset.key === key);
  (focused.isConnected ? focused : row?.querySelector("a"))?.focus({ preventScroll: true });
}
