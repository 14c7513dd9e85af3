// Requests to tampd. All URLs are relative, so the page also works below a proxy's prefix.
import { SECOND } from "./format.js";

const TIMEOUT_MS = 30 * SECOND;
const TOKEN_KEY = "tamp-token";

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

/** An error that tampd itself gave has its `status`. */
export async function getText(url) {
  const reply = await fetch(url, {
    headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` } : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const text = await reply.text();
  if (reply.ok) return text;
  const message = parse(text)?.error?.message;
  if (message) throw Object.assign(new Error(message), { status: reply.status });
  throw new Error(`a proxy in front of it gave HTTP ${reply.status}`);
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

export async function get(path, parameters = {}) {
  const document = parse(await getText(`v1/${path}?${new URLSearchParams(parameters)}`));
  if (document === null) throw new Error("the reply is cut short, or comes from a proxy in front of it");
  return document;
}
