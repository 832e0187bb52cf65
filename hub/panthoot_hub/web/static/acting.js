// Taking and closing incidents, and the words for how they stand.
import { refresh } from "./feeds.js";
import { api, remembered, sentence } from "./page.js";
import { change, state } from "./state.js";
import { ago, clockOf, secondsSince } from "./words.js";

export const RECENT_S = 86_400;
export const ranger = (name) => remembered("ranger", name);
export const needsSomebody = (incident) => incident.threat && incident.state === "open" && isCurrent(incident);
/** A threat of days ago that nobody went to is still listed, but folded away. */
export const isCurrent = (incident) => incident.state === "taken" || secondsSince(incident.last_at) < RECENT_S;
export const titleOf = ({ label }) => label[0].toUpperCase() + label.slice(1);

/** The station that it is named after, and at which the map puts its name. */
export function leadOf({ stations, loudest, clearest }) {
  return stations.find(({ name }) => name === (loudest ?? clearest)) ?? stations[0];
}

/** Nothing is shown as done until the hub has said so. */
export async function act(n, action, body = {}) {
  if (state.acting.isBusy) return;
  state.version++;
  change({ acting: { n, isBusy: true, problem: "" } });
  const problem = await api(`incidents/${n}/${action}`, "POST", body).then(
    (incident) => void state.incidents.set(n, incident),
    (error) => `NOT saved. ${error.message}`,
  );
  state.version++;
  change({ acting: { n, isBusy: false, problem: problem ?? "" } });
  refresh();
}

export function timesOf({ first_at: first, last_at: last, stations }) {
  const doubt = stations.every((own) => own.clock_synced) ? "" : " or earlier";
  const until = clockOf(last) === clockOf(first) ? "" : `, last at ${clockOf(last)}`;
  return `Heard at ${clockOf(first)}${doubt}${until}.`;
}

export function standingOf(incident) {
  const { state: own, taken_by: taker, closed_by: closer, outcome, verdict } = incident;
  const found = { found: `found ${verdict}`, nothing_found: "nothing was found", false_alarm: "a false alarm" }[outcome];
  if (own === "closed") return sentence(`${closer} closed it ${ago(incident.closed_at)}: ${found}`);
  if (own === "rejected") return "Somebody has listened to it, and it was only background.";
  if (own === "taken") return `${taker} took it ${ago(incident.taken_at)}.`;
  return incident.threat ? "Nobody has taken it." : "";
}
