// What every part of the page shares. Text reaches the page only as text nodes, never as markup.

const PATIENCE_MS = 20_000;
export const NO_ANSWER = "Panthoot does not answer. Check your connection, and that it is still running.";
export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function drawing(tag, attributes = {}, ...children) {
  const node = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  node.append(...children);
  return node;
}

export function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** What this device remembers of its user. A browser may forbid that, and then the page keeps it until it is closed. */
const kept = {};
export function remembered(name, value) {
  try {
    if (value !== undefined) localStorage.setItem(name, (kept[name] = value));
    return localStorage.getItem(name) ?? "";
  } catch {
    return kept[name] ?? "";
  }
}

let pressed = null;

/** A double click is one press. Quick taps on different buttons count as double clicks too, and are not. */
export function onPress(node, action) {
  node.onclick = (event) => {
    const isRepeat = event.detail > 1 && pressed === node;
    pressed = node;
    if (!isRepeat) action();
  };
  return node;
}

export const button = (className, text, action) =>
  onPress(Object.assign(element("button", className, text), { type: "button" }), action);

/** A button that is really disabled would lose the keyboard's focus, and could not say why it does nothing. */
export const enable = (node, isEnabled) => node.setAttribute("aria-disabled", String(!isEnabled));

/** Only if it differs, so that a screen reader does not read it again, and a selection stays. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Keeps a child for each key, in their order. Those that stay are not made again, and so keep the focus. */
export function keepChildren(parent, keys, make) {
  const [wanted, old] = [new Set(keys), new Map()];
  for (const child of [...parent.children]) wanted.has(child.key) ? old.set(child.key, child) : child.remove();
  const focused = document.activeElement;
  const children = keys.map((key, index) => {
    const child = old.get(key) ?? Object.assign(make(key), { key });
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    return child;
  });
  if (focused !== document.activeElement && parent.contains(focused)) focused.focus({ preventScroll: true }); // it was moved
  return children;
}

export async function api(path, method = "GET", body = {}, patience = PATIENCE_MS) {
  const sending = method === "GET" ? {} : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // A page opened with a login in its address may not fetch relative addresses.
  const address = new URL(`api/${path}`, location.origin + location.pathname);
  const response = await fetch(address, { method, signal: AbortSignal.timeout(patience), ...sending }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && !answer) throw new Error("Panthoot's answer was cut short.");
  if (response.ok) return answer;
  const detail = typeof answer?.detail === "string" ? answer.detail : answer?.detail?.[0]?.msg;
  throw new Error(sentence(detail ?? `Panthoot could not do that (${response.status})`));
}

export const sentence = (text) => (text ? text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".") : "");
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
