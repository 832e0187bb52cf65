// All that the page knows. Its parts draw themselves from this, and name events by their number `n`.
import { api } from "./page.js";

export const state = {
  about: { labels: [] },
  trouble: "",
  events: new Map(),
  /** The filters as a query, the events that fit them so far, and whether there are more. */
  list: { query: "", numbers: [], more: false },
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

export const say = (text, tone = "") => change({ said: { text, tone } });

/** Gives their numbers. An answer that crossed a save may be older than what the page knows, and does not replace it. */
export async function fetchEvents(path, ...more) {
  const { version } = state;
  const answer = await api(path, ...more);
  return (answer.events ?? [answer]).map((event) => {
    if (version === state.version || !state.events.has(event.n)) state.events.set(event.n, event);
    return event.n;
  });
}
