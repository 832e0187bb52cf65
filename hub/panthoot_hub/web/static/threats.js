// The threats that are not closed, whatever the filters say, and the signs that one is new.
import { act, isCurrent, leadOf, needsSomebody, ranger, standingOf, timesOf, titleOf } from "./acting.js";
import { OFTEN_MS, follow } from "./feeds.js";
import { button, byId, counted, element, enable, keepChildren, onPress, remembered, write } from "./page.js";
import { change, fetchIncidents, go, onChange, state } from "./state.js";
import { ago, placeOf } from "./words.js";

const SHOWN = 3;
const isMuted = () => remembered("sound") === "off";
let [speaker, signalled] = [null, null];

follow({
  modes: ["hub"],
  everyMs: OFTEN_MS,
  evenHidden: true,
  async load() {
    const { numbers, open } = await fetchIncidents("threats");
    return { threats: { numbers, open } };
  },
});

export const openThreats = () =>
  (state.threats?.numbers ?? []).map((n) => state.incidents.get(n)).filter((own) => ["open", "taken"].includes(own.state));

// A browser lets a page make a sound only once it has been touched.
for (const touch of ["pointerup", "keydown"]) addEventListener(touch, () => state.threats && (speaker ??= new AudioContext()).resume());

function chime() {
  if (isMuted() || !speaker) return;
  navigator.vibrate?.([300, 100, 300]);
  for (const [index, frequency] of [880, 660, 880, 660].entries()) {
    const [tone, at] = [new OscillatorNode(speaker, { frequency }), speaker.currentTime + index / 4];
    tone.connect(new GainNode(speaker, { gain: 0.3 })).connect(speaker.destination);
    tone.start(at);
    tone.stop(at + 0.2);
  }
}

function signal(waiting) {
  const fresh = signalled && waiting.find(({ n }) => !signalled.has(n));
  signalled = new Set(waiting.map(({ n }) => n));
  if (!fresh) return;
  write(byId("news"), `New threat: ${fresh.label} at ${whereOf(fresh)}`);
  chime();
}

function whereOf(incident) {
  const lead = leadOf(incident);
  const others = incident.stations.filter((own) => own !== lead).map(({ name, place }) => place || name);
  const also = others.length > 3 ? counted(others.length, "other station") : others.join(", ");
  return placeOf(lead.name, lead.place) + (also && `, and also ${also}`);
}

function makeCard(n) {
  const open = () => go({ incident: n }, true);
  const take = () => {
    const isTaken = state.incidents.get(n).state !== "open";
    if (ranger() && !isTaken) return act(n, "take", { by: ranger() });
    open();
    if (isTaken && ranger()) byId("closing").scrollIntoView();
    else byId("ranger").focus();
  };
  return element(
    "li", "",
    element("h2", "", element("span", "what"), element("span", "age")), ...["where", "times", "standing", "problem"].map((name) => element("p", name)),
    element("div", "row", button("take", "", take), button("details", "Map and sound", open)),
  );
}

function drawCard(card) {
  const [incident, { acting }] = [state.incidents.get(card.key), state];
  const isActing = acting.n === incident.n;
  const texts = {
    what: titleOf(incident), age: ago(incident.last_at), where: whereOf(incident), times: timesOf(incident), standing: standingOf(incident),
    problem: isActing ? acting.problem : "",
    take: isActing && acting.isBusy ? "Saving…" : incident.state === "open" ? "I will take it" : "Close it…",
  };
  for (const [name, text] of Object.entries(texts)) write(card.querySelector(`.${name}`), text);
  card.className = `${incident.state} ${isCurrent(incident) ? "" : "old"}`;
  enable(card.querySelector(".take"), !acting.isBusy);
}

onPress(byId("all-threats"), () => change({ threats: !state.unfolded.threats }, state.unfolded));
onPress(byId("alarm"), () => go({ incident: openThreats().find(needsSomebody).n }, true));
onPress(byId("chime"), () => {
  remembered("sound", isMuted() ? "on" : "off");
  chime();
  change();
});

onChange(() => {
  if (!state.threats) return;
  const [all, { open }] = [openThreats(), state.threats];
  const [waiting, first] = [all.filter(needsSomebody), all.filter(isCurrent).slice(0, SHOWN)];
  // A card stays in its place when it is taken, so that a second tap does not take another.
  const shown = (state.unfolded.threats ? [...all] : first).sort((one, other) => other.first_at.localeCompare(one.first_at));
  keepChildren(byId("threats"), shown.map(({ n }) => n), makeCard).forEach(drawCard);
  byId("no-threats").hidden = all.length > 0 || Boolean(state.trouble);
  byId("all-threats").hidden = all.length === first.length;
  const rest = open > all.length ? ` (${open - all.length} older ones are in the download)` : "";
  write(byId("all-threats"), state.unfolded.threats ? `Show fewer${rest}` : `Show ${counted(open - first.length, `${first.length ? "more" : "older"} open threat`)}`);
  byId("alarm").hidden = !waiting.length;
  write(byId("alarm"), `${waiting.length} not taken`);
  document.title = waiting.length ? `(${waiting.length}) ${titleOf(waiting[0])} · Panthoot` : "Panthoot";
  byId("chime").hidden = false;
  write(byId("chime"), isMuted() ? "Sound off" : "Sound on");
  signal(waiting);
});
