// What every part of the page shares. Text reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);
export const about = {};

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export async function api(path, method = "GET", body = {}) {
  const sending = method === "GET" ? {} : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // A page opened with a login in its address may not fetch relative addresses.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), { method, ...sending });
  const answer = await response.json();
  if (!response.ok) throw new Error(typeof answer.detail === "string" ? answer.detail : response.statusText);
  return answer;
}

export function localTime(time) {
  const written = (timeZone) => new Date(time).toLocaleString("sv-SE", { timeZone }); // Swedish writes 2027-01-02 13:41:07
  try {
    return written(about.timezone);
  } catch {
    return written(about.utc_offset); // a browser knows "+08:00", but not "UTC+8"
  }
}

export function when(event) {
  if (about.mode === "review") return `at ${event.start_s.toFixed(1)} s`;
  return localTime(event.start) + (event.clock_synced ? "" : " ?");
}

export const where = (event) =>
  about.mode === "review" ? event.file.split(/[\\/]/).pop() : (event.replay ? "replay on " : "") + event.station;
export const what = (event) =>
  event.label === "background" ? "unflagged" : event.label + (event.sonotype ? ` (${event.sonotype})` : "");

export function stateOf(event) {
  if (event.phase !== "start") return "";
  return event.going_on ? "going on" : "end unknown";
}

export function caveatOf(event) {
  if (event.replay) return "A file was played at this time. It counts in no chart or table.";
  if (event.clock_synced === false) return "This station's clock was not set.";
  return event.imported ? "Read from the station's card." : "";
}

export function verdictOf(event) {
  if (!event.verdict) return "";
  if (event.verdict === event.label) return "confirmed";
  return event.verdict === "background" ? "rejected" : `is ${event.verdict}`;
}
