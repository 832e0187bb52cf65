// Each station's state, models and outstanding commands.
import { SELDOM_MS, follow } from "./feeds.js";
import { api, byId, element, keepChildren, onPress, write } from "./page.js";
import { change, onChangeOf, state } from "./state.js";

const SHOWN = 12;
const isFaulty = (station) => !["listening", "resting"].includes(station.state);

/** A hub that is cut off, or does not answer, knows no more whether a station listens than the page does. */
export const isKnown = () => !state.trouble && state.about.broker?.connected !== false;

follow({ modes: ["hub"], everyMs: SELDOM_MS, load: async () => ({ fleet: await api("stations?brief=true") }) });
onPress(byId("all-stations"), () => change({ stations: true }, state.unfolded));

function modelsOf(health, names) {
  const line = ({ id, thresholds }, role) => {
    const labels = Object.entries(thresholds).map(([label, threshold]) => `${label}\u00a0${threshold}`);
    const few = labels.length > 8 ? [...labels.slice(0, 6), `and ${labels.length - 6} more`] : labels;
    return `Model ${Object.hasOwn(names, id) ? `${names[id]} (${id})` : id}${role}: ${few.join(", ")}`;
  };
  const inUse = (health?.models ?? []).map((model) => line(model, health.on_trial ? ", on trial" : ""));
  return [...inUse, ...(health?.shadows ?? []).map((model) => line(model, ", in shadow"))];
}

function drawCard(card, station, names, known) {
  const { name, place, reason, health, reply, waiting, missing_messages: missing, reused_numbers: reused } = station;
  const facts = [
    place,
    health?.replay && "a file played as a test",
    health?.battery_percent != null && `battery ${health.battery_percent} %`,
    station.state === "listening" && health.level_db != null && `sound level ${Math.round(health.level_db)} dB`,
    missing > 0 && `${missing} messages to come`,
    reused > 0 && "put back from an old card, and reuses its numbers: its alerts are kept, but upgrade it",
  ];
  const commands = [reply && !reply.done && !reply.event && `Not done: ${reply.text}`, ...waiting.map((words) => `No answer yet: ${words}`)];
  const texts = [
    (card.className = known ? station.state : "unknown"), name, facts.filter(Boolean).join(" · "), reason,
    modelsOf(health, names).join("\n"), commands.filter(Boolean).join("\n"),
  ];
  texts.forEach((text, index) => write(card.children[index], text));
}

const makeCard = () => element("li", "", element("span", "state"), element("strong"), ...["note", "", "note lines", "commands lines"].map((name) => element("p", name)));

onChangeOf(() => [state.fleet, isKnown(), state.unfolded.stations, state.view.station], (fleet, known, isUnfolded, chosen) => {
  if (!fleet) return;
  const [{ stations }, counts] = [fleet, {}];
  for (const station of stations) counts[station.state] = (counts[station.state] ?? 0) + 1;
  const tally = Object.entries(counts).map(([name, count]) => `${count}\u00a0${name}`).join(" · ");
  write(byId("summary"), known ? tally || "No station has called yet." : "Stations unknown");

  // Faulty stations come first, and are never folded away. Nor is the one that the filters name.
  const faulty = stations.filter(isFaulty).length;
  const shown = new Map(stations.filter(({ name }, index) => isUnfolded || index < Math.max(SHOWN, faulty) || name === chosen).map((own) => [own.name, own]));
  for (const card of keepChildren(byId("stations"), [...shown.keys()], makeCard)) drawCard(card, shown.get(card.key), fleet.model_names, known);
  byId("all-stations").hidden = shown.size === stations.length;
  write(byId("all-stations"), `Show all ${stations.length}`);
  write(byId("tabs").querySelector("[value=stations] span"), faulty ? `${faulty} faulty` : "");
});

onChangeOf(() => [state.about.route_problems?.join("\n")], () => {
  const [problems, box] = [state.about.route_problems, byId("route-problems")];
  box.hidden = !problems.length;
  write(box.firstChild, "Some notices can never be sent");
  keepChildren(box.lastChild, problems, (text) => element("li", "", text));
});
