// Keeps the page up to date.
import { about, api, byId, caveatOf, element, stateOf, verdictOf, what, when, where } from "./page.js";
import { drawActivity, drawPrecision, drawStations } from "./panels.js";
import { openReview, refreshReview, setUpReview } from "./review.js";

const PAGE = 100;
const REFRESH_MS = 1500;
const SUMMARIES_EVERY = 4;
const filters = byId("filters");
let events = [];
let drawn = "";

function query() {
  const chosen = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  if (about.mode === "review") chosen.set("sampled", "true");
  return String(chosen);
}

function drawEvents() {
  if (drawn === (drawn = JSON.stringify(events))) return;
  byId("no-events").hidden = events.length > 0;
  byId("events").replaceChildren(...events.map((event) => {
    const verdict = verdictOf(event);
    const row = element(
      "button", "",
      element("span", "when", when(event)), element("span", "label", what(event)), element("span", "station", where(event)),
      element("span", "score", event.score.toFixed(2)),
      element("span", `verdict ${verdict === "confirmed" ? verdict : verdict && "rejected"}`, verdict || stateOf(event)),
    );
    row.title = caveatOf(event);
    row.onclick = () => openReview(event);
    return element("li", "", row);
  }));
}

async function loadEvents(older = false) {
  const asked = query();
  const page = (await api(`events?${asked}${older ? `&before=${events.at(-1).n}` : ""}`)).events;
  if (asked !== query()) return;
  // The newest page takes the place of the start of the list; older pages that were opened stay.
  const kept = events.findIndex((event) => event.n === page.at(-1)?.n) + 1;
  const rest = page.length === PAGE && kept ? events.slice(kept) : [];
  events = older ? [...events, ...page] : [...page, ...rest];
  if (older || !rest.length) byId("older").hidden = page.length < PAGE;
  drawEvents();
}

function offer(select, names) {
  const known = new Set([...select.options].map((option) => option.value));
  for (const name of names.filter((own) => !known.has(own)).sort()) select.append(new Option(name, name));
}

async function loadSummaries() {
  Object.assign(about, await api("about"));
  document.body.className = about.mode;
  byId("events-csv").href = `api/events.csv?${query()}`;
  offer(filters.elements.label, about.labels);
  offer(byId("labels"), about.labels);
  if (about.mode === "review") return drawPrecision(await api("precision"));
  byId("zone").textContent = `times in ${about.timezone}`;
  const [{ stations }, activity] = await Promise.all([api("stations"), api(`activity?${query()}`)]);
  offer(filters.elements.station, stations.map((station) => station.name));
  drawStations(stations);
  drawActivity(activity);
}

async function refresh(everything) {
  let trouble = "";
  try {
    if (everything || !about.mode) await loadSummaries();
    await Promise.all([loadEvents(), refreshReview()]);
    if (about.broker?.connected === false) trouble = `The hub has no broker, so this may be out of date. ${about.broker.problem ?? ""}`;
  } catch (error) {
    trouble = `The hub does not answer, so this may be out of date. ${error.message}`;
  }
  byId("trouble").hidden = !trouble;
  byId("trouble").textContent = trouble;
}

setUpReview({
  events: () => events,
  changed(event) {
    events = events.map((own) => (own.n === event.n ? event : own));
    drawEvents();
    loadSummaries().catch(() => {});
  },
});
filters.onchange = () => {
  events = [];
  refresh(true);
};
byId("older").onclick = () => loadEvents(true);

for (let round = 0; ; round++) {
  if (!document.hidden || round === 0) await refresh(round % SUMMARIES_EVERY === 0);
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
