// The events that fit the filters, a line for each.
import { byId, element, keepChildren, onPress, write } from "./page.js";
import { openReview } from "./review.js";
import { change, fetchEvents, onChange, say, state } from "./state.js";
import { caveatOf, heard, inFile, outcomeOf, scoreOf, stateOf, what, when, where } from "./words.js";

const PAGE = 100;
const filters = byId("filters");

export function takeFilters() {
  const chosen = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  if (state.about.mode === "review") chosen.set("sampled", "true");
  change({ list: { query: String(chosen), numbers: [], more: false } });
}

export async function loadList(older = false) {
  const { query, numbers: [...known] } = state.list;
  const page = await fetchEvents(`events?${query}${older ? `&before=${known.at(-1)}` : ""}`);
  if (query !== state.list.query) return;
  // The newest page takes the place of the start of the list; older pages that were opened stay.
  const { numbers, more } = state.list;
  const kept = numbers.indexOf(page.at(-1)) + 1;
  const rest = page.length === PAGE && kept ? numbers.slice(kept) : [];
  const all = new Set(older ? [...numbers, ...page] : [...page, ...rest]);
  change({ list: { query, numbers: [...all], more: older || !rest.length ? page.length === PAGE : more } });
}

export function offer(select, names, first = []) {
  keepChildren(select, [...first, ...[...new Set([...names, select.value])].filter(Boolean).sort()], (name) => new Option(name || "All", name));
}

function makeRow(n) {
  const row = element("button", "", ...["when", "label", "station", "score", "verdict"].map((name) => element("span", name)));
  row.onclick = () => openReview(n, state.list.numbers, state.list.query);
  return element("li", "", row);
}

function drawRow({ key, firstChild: row }) {
  const event = state.events.get(key);
  if (row.event === event) return;
  row.event = event;
  const [outcome, tone] = outcomeOf(event);
  const isSearch = state.about.mode === "search" && event.verdict;
  const cells = isSearch
    ? [when(event), heard(event.verdict), where(event), "", event.part ? "with a box" : ""]
    : [when(event), what(event), where(event), scoreOf(event), outcome || stateOf(event)];
  cells.forEach((text, index) => write(row.children[index], text));
  row.className = tone;
  row.title = caveatOf(event) || inFile(event);
}

onPress(byId("older"), () => loadList(true).catch((error) => say(error.message, "bad")));

onChange(() => {
  const { query, numbers, more } = state.list;
  keepChildren(byId("events"), numbers, makeRow).forEach(drawRow);
  byId("no-events").hidden = numbers.length > 0;
  byId("older").hidden = !more;
  byId("events-csv").href = `api/events.csv?${query}`;
  offer(filters.elements.label, state.about.labels, [""]);
  offer(byId("labels"), state.about.labels);
});
