// What the page's map shows: the stations, the open threats, and the latest alerts of the list.
import { RECENT_S, isCurrent, leadOf } from "./acting.js";
import { follow } from "./feeds.js";
import { ParkMap } from "./map.js";
import { api, byId, counted, write } from "./page.js";
import { openReview } from "./review.js";
import { go, listed, onChange, query, state } from "./state.js";
import { isKnown } from "./stations.js";
import { openThreats } from "./threats.js";
import { NO_CALL, clockOf, dayOf, isThreat, labelOf, secondsSince } from "./words.js";

const MOST_MARKS = 30;
const map = new ParkMap(byId("map"), {
  onMark: ({ incident, event }) => (incident ? go({ incident }, true) : openReview(event, listed(), query())),
  onStation: (name) => go({ station: name === state.view.station ? "" : name, rows: "" }),
});

follow({ modes: ["hub"], isFixed: true, load: async () => ({ shapes: (await api("map")).shapes }) });

let placed = { stations: [] };
export function stationsOnMap() {
  const [fleet, known, chosen] = [state.fleet, isKnown(), state.view.station];
  if (fleet !== placed.fleet || known !== placed.known || chosen !== placed.chosen) {
    const stations = (fleet?.stations ?? []).filter((own) => own.position).map(({ name, place, position, state: own }) =>
      ({ name, text: place || name, position, state: known ? own : "unknown", isChosen: name === chosen }));
    placed = { fleet, known, chosen, stations };
  }
  return placed.stations;
}

const wordsFor = (label, time) => `${label} ${secondsSince(time) < RECENT_S ? clockOf(time).slice(0, 5) : dayOf(time)}`;

/** Its name stands at the first of its positions. */
export function markOf(incident) {
  const positions = [...new Set([leadOf(incident), ...incident.stations])].map((own) => own.position).filter(Boolean);
  const kind = !incident.threat ? "call" : ["open", "taken"].includes(incident.state) ? incident.state : "past";
  return { key: `incident ${incident.n}`, incident: incident.n, text: wordsFor(incident.label, incident.first_at), kind, positions };
}

function marksOfList(threats) {
  const [marks, { first_day: from, last_day: to }] = [new Map(), state.view];
  for (const event of listed().map((n) => state.events.get(n))) {
    const key = event.incident ? `incident ${event.incident}` : `event ${event.n}`;
    const isLeftOut = event.replay || (event.verdict === NO_CALL && !state.view.verdict) || threats.some((own) => own.key === key);
    const isTooMuch = (marks.size === MOST_MARKS && !marks.has(key)) || !(from || to || secondsSince(event.time) < RECENT_S);
    if (isLeftOut || isTooMuch || !event.position) continue;
    const others = marks.get(key)?.positions.filter((own) => String(own) !== String(event.position)) ?? [];
    const own = { key, incident: event.incident, event: event.n, kind: isThreat(labelOf(event)) ? "past" : "call" };
    marks.set(key, { ...own, text: wordsFor(labelOf(event), event.time), positions: [event.position, ...others] });
  }
  return [...marks.values()];
}

onChange(() => {
  if (!state.fleet || !state.shapes) return;
  const [stations, threats] = [stationsOnMap(), openThreats().filter(isCurrent).map(markOf)];
  const unplaced = state.fleet.stations.length - stations.length;
  const isEmpty = !stations.length && !state.shapes.length;
  byId("map").hidden = byId("legend").hidden = isEmpty;
  byId("map-section").classList.toggle("empty", isEmpty);
  write(byId("map-note"), isEmpty ? "For a map, give the hub its stations' latitude and longitude, in the table of places or of deployments."
    : unplaced ? `Not on the map, for want of coordinates: ${counted(unplaced, "station")}.` : "");
  map.show({ shapes: state.shapes, stations, marks: [...threats, ...marksOfList(threats)] });
});
