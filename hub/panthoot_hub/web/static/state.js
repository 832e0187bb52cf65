// All that the page knows. Its parts draw themselves from this, and name events by their number `n`.
import { filtersOf, readAddress, writeAddress } from "./address.js";
import { api } from "./page.js";

export const state = {
  /** The address, read. Only `go` changes it. */
  view: readAddress(),
  about: { labels: [] },
  /** How far the hub's clock is ahead of this device's. */
  aheadMs: 0,
  /** Why the page may be out of date. */
  trouble: "",
  events: new Map(),
  /** The events that fit a query, whether there are more, and when each came that was not there at first. */
  list: { query: null, numbers: [], more: false, arrivals: new Map() },
  /** At a hub. The charts, too, name the query that they are for. */
  fleet: null, shapes: null, activity: { query: null },
  /** By number; the numbers of the open threats, and how many those are in all; and what was last tried on one. */
  incidents: new Map(), threats: null, acting: { n: null, isBusy: false, problem: "" },
  /** Which long lists are shown in full. */
  unfolded: { threats: false, stations: false },
  /** The ten on the grid, the one that the keys act on, and whether others are on their way. */
  grid: { numbers: null, current: null, loading: false, note: "" },
  /** While an event is open: the series that it is part of, its place in that, and what is not saved yet. */
  dialog: null,
  /** Verdicts on their way, and with a `problem` those that did not arrive, by event. */
  unsaved: new Map(),
  /** For each step that can be taken back, the events as they were before it. */
  history: [],
  said: { text: "", tone: "" },
  /** In a scan: how much of the sample is judged. In a search: how the project stands. At a hub: clips of verdicts. */
  progress: null,
  /** Counts the saves that have begun and ended. */
  version: 0,
};
const drawers = [];

export const onChange = (draw) => drawers.push(draw);

/** Changes the state, or a `part` of it, and draws the page. */
export function change(changes = {}, part = state) {
  Object.assign(part, changes);
  if (state.about.mode) for (const draw of drawers) draw();
}

/** Changes the address, and so the page. A step is what the browser's Back button takes back. */
export function go(choices, isStep = false) {
  writeAddress({ ...state.view, ...choices }, isStep);
  change({ view: readAddress() });
}
addEventListener("popstate", () => change({ view: readAddress() }));

/** The filters, as the list, the map, the charts, the grid and the downloads all send them. */
export function query() {
  const chosen = filtersOf(state.view);
  if (state.about.mode === "review") chosen.set("sampled", "true");
  return String(chosen);
}

export const listed = () => (state.list.query === query() ? state.list.numbers : []);
export const now = () => Date.now() + state.aheadMs;

/** Draws a costly part only when one of the things that it is made from has changed. */
export function onChangeOf(things, draw) {
  let old = [];
  onChange(() => {
    const own = things();
    if (own.some((thing, index) => thing !== old[index])) draw(...(old = own));
  });
}

export const say = (text, tone = "") => change({ said: { text, tone } });

/** Gives their numbers. An answer that crossed a save may be older than what the page knows, and does not replace it. */
async function fetchInto(kind, path, ...more) {
  const { version, [kind]: known } = state;
  const answer = await api(path, ...more);
  const numbers = (answer[kind] ?? [answer]).map((one) => {
    const isSame = JSON.stringify(known.get(one.n)) === JSON.stringify(one);
    if (!isSame && (version === state.version || !known.has(one.n))) known.set(one.n, one);
    return one.n;
  });
  return { ...answer, numbers };
}

export const fetchEvents = async (...request) => (await fetchInto("events", ...request)).numbers;
export const fetchIncidents = (...request) => fetchInto("incidents", ...request);
