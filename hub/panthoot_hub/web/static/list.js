// The events that fit the filters, a line for each.
import { OFTEN_MS, follow } from "./feeds.js";
import { byId, element, enable, keepChildren, onPress, write } from "./page.js";
import { openReview } from "./review.js";
import { fetchEvents, go, listed, onChange, query, state } from "./state.js";
import { NO_CALL, caveatOf, heard, inFile, isThreat, labelOf, outcomeOf, scoreOf, stateOf, what, when, where } from "./words.js";

const [PAGE, MOST_AT_ONCE] = [100, 1000];
const NEW_MS = 60_000;
const wanted = () => Number(state.view.rows) || PAGE;

// All that is shown is asked for each time. So a late alert finds its place, and no row is there twice.
follow({
  key: () => `${wanted()} ${query()}`,
  get everyMs() {
    return state.about.mode === "hub" ? OFTEN_MS * Math.ceil(wanted() / 500) : Infinity;
  },
  async load() {
    const [own, rows, found] = [query(), wanted(), []];
    for (let isFull = true; isFull && found.length <= rows; ) {
      const limit = Math.min(MOST_AT_ONCE, rows + 1 - found.length);
      const page = await fetchEvents(`events?${own}&limit=${limit}${found.length ? `&before=${found.at(-1)}` : ""}`);
      found.push(...page);
      isFull = page.length === limit;
    }
    const numbers = [...new Set(found.slice(0, rows))];
    return { list: { query: own, rows, numbers, more: found.length > rows, arrivals: arrivalsAmong(numbers, own, rows) } };
  },
});

/** The hub numbers events as they come. */
function arrivalsAmong(numbers, own, rows) {
  const old = state.list;
  if (state.about.mode !== "hub" || old.query !== own) return new Map();
  const newest = old.rows === rows ? old.numbers.reduce((most, n) => Math.max(most, n), 0) : Infinity;
  const lately = [...old.arrivals].filter(([, at]) => Date.now() - at < NEW_MS);
  return new Map([...numbers.filter((n) => n > newest).map((n) => [n, Date.now()]), ...lately]);
}

function makeRow(n) {
  const row = element("button", "", ...["when", "label", "station", "score", "verdict"].map((name) => element("span", name)));
  row.onclick = () => openReview(n, listed(), query());
  return element("li", "", row);
}

function cellsOf(event, outcome) {
  const { mode } = state.about;
  if (mode === "search" && event.verdict) return [heard(event.verdict), where(event), "", event.part ? "with a box" : ""];
  if (mode === "hub" && labelOf(event) !== event.label) return [labelOf(event), where(event), scoreOf(event), `not ${event.label}`];
  return [what(event), where(event), scoreOf(event), outcome || stateOf(event)];
}

function drawRow(item) {
  const [row, event] = [item.firstChild, state.events.get(item.key)];
  item.classList.toggle("new", state.list.arrivals.has(event.n));
  if (row.event === event) return;
  row.event = event;
  const [outcome, tone] = outcomeOf(event);
  [when(event), ...cellsOf(event, outcome)].forEach((text, index) => write(row.children[index], text));
  const isAlarming = isThreat(labelOf(event)) && event.verdict !== NO_CALL && !event.shadow && !event.replay;
  row.className = `${tone} ${isAlarming ? "threat" : ""} ${event.shadow ? "shadow" : ""}`;
  row.title = caveatOf(event) || inFile(event);
}

onPress(byId("older"), () => go({ rows: state.list.rows + PAGE }));

onChange(() => {
  const [numbers, isLoaded] = [listed(), state.list.query === query()];
  keepChildren(byId("events"), numbers, makeRow).forEach(drawRow);
  byId("no-events").hidden = numbers.length > 0;
  write(byId("no-events"), !isLoaded ? "Loading…" : byId("no-filters").hidden ? "Nothing here yet." : "Nothing fits these filters.");
  byId("older").hidden = !(isLoaded && state.list.more);
  enable(byId("older"), state.list.rows === wanted());
  const arrived = numbers.filter((n) => state.list.arrivals.has(n)).length;
  write(byId("tabs").querySelector("[value=''] span"), arrived ? `${arrived} new` : "");
});
