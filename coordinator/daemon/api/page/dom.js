// Builds elements. Text only ever becomes text nodes, so no name can turn into markup.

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

/** A link that selects something: {dataSource, interval} or {task}. The address bar holds the selection. */
export function link(selection, ...children) {
  return Object.assign(el("a", children), { href: `#${new URLSearchParams(selection)}` });
}

/** A heading that starts with ">" aligns its column right. A click on a row follows its link, if it has one. */
export function table(headings, rows) {
  const kind = (column) => (headings[column].startsWith(">") ? ".number" : "");
  const body = rows.map((cells) => {
    const row = el(
      "tr",
      cells.map((cell, column) => el(`td${kind(column)}`, cell)),
    );
    const target = row.querySelector("a");
    if (target) {
      row.dataset.link = "";
      row.addEventListener("click", () => {
        location.hash = target.hash;
      });
    }
    return row;
  });
  return el(
    "table",
    el(
      "thead",
      el(
        "tr",
        headings.map((text, column) => el(`th${kind(column)}`, text.replace(">", ""))),
      ),
    ),
    el("tbody", body),
  );
}

/** Labels and values. A pair without a value is left out. */
export function facts(pairs) {
  return el(
    "dl",
    pairs.filter(([, value]) => value).map(([label, value]) => [el("dt", label), el("dd", value)]),
  );
}

/** Replaces the children only if they differ, so that a refresh takes away neither focus nor selected text. */
export function update(parent, ...children) {
  const fresh = [...el("div", children).childNodes];
  const same =
    fresh.length === parent.childNodes.length && fresh.every((node, i) => node.isEqualNode(parent.childNodes[i]));
  if (!same) parent.replaceChildren(...fresh);
}
