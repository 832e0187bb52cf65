// One incident, large: who heard it, taking it, and closing it with what was found.
import { act, ranger, standingOf, timesOf, titleOf } from "./acting.js";
import { askForClip } from "./clips.js";
import { OFTEN_MS, follow } from "./feeds.js";
import { ParkMap } from "./map.js";
import { button, byId, counted, element, enable, keepChildren, onPress, write } from "./page.js";
import { markOf, stationsOnMap } from "./park.js";
import { openReview } from "./review.js";
import { change, fetchEvents, fetchIncidents, go, onChange, state } from "./state.js";
import { ago, clockOf, placeOf } from "./words.js";

const [dialog, name, closing] = ["incident", "ranger", "closing"].map(byId);
const number = () => Number(state.view.incident);
const current = () => state.incidents.get(number());
const isMine = () => current().taken_by === name.value.trim();
const map = new ParkMap(byId("incident-map"));
let [shown, absent] = [null, ""];

follow({
  modes: ["hub"],
  key: () => state.view.incident || null,
  everyMs: OFTEN_MS,
  async load(n) {
    absent = await fetchIncidents(`incidents/${n}`).then(() => "", (error) => error.message);
    return {};
  },
});

function signed(action, body) {
  if (name.reportValidity()) act(number(), action, { by: ranger(name.value.trim()), ...body });
}

byId("taking").onsubmit = (event) => {
  event.preventDefault();
  signed("take", { over: current().state === "taken" });
};
// It comes to stand where Take was, so the second half of a double click would land on it.
byId("give-back").onclick = ({ detail }) => detail < 2 && act(number(), "give-back");
closing.onsubmit = (event) => {
  event.preventDefault();
  const { outcome, label, note } = Object.fromEntries(new FormData(closing));
  signed("close", outcome === "other" ? { outcome: "found", label, note } : { outcome, note });
};
closing.oninput = ({ target }) => {
  const { outcome, label } = closing.elements;
  if (target === label && label.value) outcome.value = "other";
  label.required = outcome.value === "other";
};
name.oninput = () => change();
onPress(byId("reopen"), () => act(number(), "reopen"));
onPress(byId("leave"), () => dialog.close());
dialog.onclose = () => !dialog.open && state.view.incident && go({ incident: "" });

async function listen(station) {
  const firsts = current().stations.map((own) => own.event);
  const { event } = current().stations.find((own) => own.name === station);
  await Promise.all(firsts.map((n) => fetchEvents(`events/${n}`))).then(
    () => {
      openReview(event, firsts);
      if (state.events.get(event).clip === null) askForClip(event);
    },
    (error) => change({ acting: { n: number(), isBusy: false, problem: error.message } }),
  );
}

const makeHearer = (station) =>
  element("li", "", element("p", "", element("strong"), " ", element("span", "rank")), element("p", "note"), element("a"), button("", "Listen", () => listen(station)));

function drawHearer(item, incident) {
  const own = incident.stations.find((station) => station.name === item.key);
  const facts = [
    clockOf(own.first_at, true) + (own.clock_synced ? "" : " or earlier: its clock is not set"),
    own.alerts > 1 && counted(own.alerts, "alert"), `score ${own.score.toFixed(2)}`, own.level_db !== null && `${Math.round(own.level_db)} dB`,
  ];
  const [link, position] = [item.querySelector("a"), own.position?.map((degrees) => degrees.toFixed(5))];
  write(item.querySelector("strong"), placeOf(own.name, own.place));
  write(item.querySelector(".rank"), ["first", "loudest", "clearest"].filter((rank) => incident[rank] === own.name).join(" and "));
  write(item.querySelector(".note"), facts.filter(Boolean).join(" · "));
  write(link, position?.join(", ") ?? "");
  if (position) link.href = `geo:${position}`;
}

function noteOn({ stations, first }) {
  if (stations.length === 1) return "Only this station heard it. The map shows the station, and the sound may be some way from it.";
  const order = first ? "" : "The clocks cannot tell which heard it first. ";
  return `${order}The map shows the stations. Their clocks are not exact enough to work out where the sound was.`;
}

function drawIncident(incident) {
  const [isClosed, { isBusy }] = [incident.state === "closed", state.acting];
  dialog.className = incident.threat ? incident.state : "call";
  write(byId("incident-title"), `${titleOf(incident)}, ${ago(incident.last_at)}`);
  write(byId("incident-when"), timesOf(incident));
  write(byId("incident-state"), standingOf(incident));
  write(byId("incident-note"), incident.note ?? "");
  write(byId("take"), isBusy ? "Saving…" : incident.taken_by ? "Take it over" : "I will take it");
  [byId("take").hidden, byId("give-back").hidden] = [isMine(), !isMine()];
  write(byId("close-incident"), isBusy ? "Saving…" : "Close the incident");
  write(byId("found-it"), `It was real: ${incident.label}`);
  for (const id of ["take", "give-back", "close-incident", "reopen"]) enable(byId(id), !isBusy);
  byId("taking").hidden = closing.hidden = isClosed || !incident.threat;
  byId("reopen").hidden = !isClosed;
  for (const item of keepChildren(byId("hearers"), incident.stations.map((own) => own.name), makeHearer)) drawHearer(item, incident);
  write(byId("hearing-note"), noteOn(incident));
  const mark = markOf(incident);
  byId("incident-map").hidden = !mark.positions.length;
  map.show({ shapes: state.shapes, stations: stationsOnMap(), marks: [mark], around: mark.positions });
}

onChange(() => {
  if (state.about.mode !== "hub") return;
  if (shown !== state.view.incident) {
    [shown, absent] = [state.view.incident, ""];
    closing.reset();
    closing.elements.label.required = false;
    name.value = ranger();
    map.reset();
    if (!shown) dialog.close();
    else if (!dialog.open) dialog.showModal();
    if (shown) dialog.focus();
  }
  if (!shown) return;
  const [incident, { acting }] = [current(), state];
  const problem = (acting.n === number() && acting.problem) || absent || state.trouble;
  byId("incident-trouble").hidden = !problem;
  write(byId("incident-trouble"), problem);
  byId("incident-body").hidden = !incident;
  if (incident) return drawIncident(incident);
  dialog.className = "call";
  write(byId("incident-title"), `Incident ${number()}`);
});
