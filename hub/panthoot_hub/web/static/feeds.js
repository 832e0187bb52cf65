// Keeps what the page knows in step with Panthoot. Each part says what it needs, and is asked for again when that changes.
import { NO_ANSWER } from "./page.js";
import { change, onChange, state } from "./state.js";

export const [OFTEN_MS, SELDOM_MS] = [1500, 6000];
/** With no answer for this long, the page stops saying that all is well. */
const SILENCE_MS = 8000;
const [SLOW_MS, RETRY_MS, LOOK_MS] = [2500, 2000, 250];
const feeds = [];
let answeredAt = Date.now();

/**
 * `key()` names what is needed now, or is null for nothing. `load(key)` gives the changes to the state. It is called when
 * the key changes and every `everyMs`, in the given `modes`, and in a hidden tab only with `evenHidden`. What
 * `isFixed` is loaded once, and what `isFirst` before the mode is known.
 */
export const follow = (feed) => feeds.push({ feed, key: null, running: null, doneAt: 0, isStale: false, problem: "" });

/** After something was saved. */
export function refresh() {
  for (const own of feeds) own.isStale = !own.feed.isFixed;
  look();
}

function waitMs({ feed, isStale, problem }) {
  if (isStale || problem) return isStale ? 0 : RETRY_MS;
  return document.hidden && !feed.evenHidden ? Infinity : (feed.everyMs ?? Infinity);
}

function look() {
  for (const own of feeds) {
    const { feed } = own;
    const applies = feed.isFirst || (state.about.mode && (feed.modes?.includes(state.about.mode) ?? true));
    const key = applies ? (feed.key ? feed.key() : "") : null;
    if (key === null) Object.assign(own, { key, running: null, problem: "" });
    else if (key !== own.key || (!own.running && Math.abs(Date.now() - own.doneAt) >= waitMs(own))) run(own, key);
  }
}

/** An answer counts only if no later request has been made for that part, so it never shows under other filters. */
async function run(own, key) {
  const running = { since: Date.now() };
  Object.assign(own, { key, running, isStale: false });
  const [changes, problem] = await own.feed.load(key).then((got) => [got, ""], (error) => [{}, error.message]);
  if (own.running !== running) return;
  Object.assign(own, { running: null, doneAt: Date.now(), problem });
  if (!problem) answeredAt = Date.now();
  change({ ...changes, trouble: trouble() });
}

function trouble() {
  const isSlow = feeds.some(({ running }) => running && Date.now() - running.since > SLOW_MS);
  const silence = isSlow && Date.now() - answeredAt > SILENCE_MS ? NO_ANSWER : "";
  return feeds.find(({ problem }) => problem)?.problem ?? silence;
}

export function start(drawTrouble) {
  onChange(look);
  onChange(drawTrouble);
  look();
  setInterval(() => {
    look();
    if (trouble() !== state.trouble) change({ trouble: trouble() });
    drawTrouble(); // before the first answer, nothing else is drawn
  }, LOOK_MS);
}
