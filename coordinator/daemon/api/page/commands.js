// Commands that the reader can paste into a shell.
import { el } from "./dom.js";

/** One word of sh. Control characters take bash's $'...', since the page could not show them as they are. */
function quoted(word) {
  if (/^[\w.:/@+=-]+$/.test(word)) return word;
  const hidden = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
  if (word.search(hidden) < 0) return `'${word.replaceAll("'", "'\\''")}'`;
  const escaped = (c) => [...new TextEncoder().encode(c)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`);
  return `$'${word.replace(/[\\']/g, "\\$&").replace(hidden, (c) => escaped(c).join(""))}'`;
}

export function command(name, ...operands) {
  const words = operands.filter((operand) => operand != null);
  const separator = words.some((word) => word.startsWith("-")) ? ["--"] : [];
  return el("code.command", ["tampctl", name, ...separator, ...words.map(quoted)].join(" "));
}

/** A message of tampd's, in which backticks mark code. `about` is the {dataSource, interval} that a retry is for. */
export function prose(message, about = null) {
  return message.split(/`([^`]+)`/).map((part, i) => {
    if (i % 2 === 0) return part;
    return part === "tampctl retry" && about ? command("retry", about.dataSource, about.interval) : el("code", part);
  });
}
