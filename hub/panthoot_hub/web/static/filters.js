// The filters, which only show and change the address, and the downloads, which follow it.
import { FILTER_NAMES } from "./address.js";
import { SELDOM_MS, follow, refresh } from "./feeds.js";
import { api, byId, counted, keepChildren, onPress, write } from "./page.js";
import { go, onChange, onChangeOf, query, say, state } from "./state.js";
import { placeOf } from "./words.js";

const { elements: fields } = byId("filters");
const choose = (choices) => go({ ...choices, rows: "" });

byId("filters").onchange = ({ target }) => target.checkValidity() && choose({ [target.name]: target.value });
byId("filters").onsubmit = (event) => event.preventDefault();
onPress(byId("no-filters"), () => choose(Object.fromEntries(FILTER_NAMES.map((name) => [name, ""]))));
onPress(byId("ask-all"), () => api("judged-clips", "POST").then(refresh, (error) => say(error.message, "bad")));

/** `choices` has the words for each value. What the address has chosen is offered even if the hub does not know it. */
function offer(select, choices, chosen) {
  const all = new Map([...(chosen ? [[chosen, chosen]] : []), ...choices]);
  const values = [...all.keys()].sort((one, other) => all.get(one).localeCompare(all.get(other)));
  for (const option of keepChildren(select, select.form ? ["", ...values] : values, (value) => new Option("", value))) {
    write(option, all.get(option.key) ?? "All");
  }
}

onChangeOf(() => [state.view, state.about, state.fleet], (view, about, fleet) => {
  const labels = about.labels.map((label) => [label, label]);
  offer(fields.station, fleet?.stations.map(({ name, place }) => [name, placeOf(name, place)]) ?? [], view.station);
  offer(fields.label, labels, view.label);
  offer(byId("labels"), labels);
  for (const name of FILTER_NAMES) {
    const isBeingTyped = fields[name] === document.activeElement && !fields[name].checkValidity();
    if (fields[name].value !== view[name] && !isBeingTyped) fields[name].value = view[name];
    fields[name].parentNode.classList.toggle("set", Boolean(view[name]));
  }
  byId("shadow-filter").hidden = !about.shadows && !view.shadow;
  byId("no-filters").hidden = !FILTER_NAMES.some((name) => view[name]);
  for (const link of byId("downloads").querySelectorAll(about.mode === "hub" ? "a" : "#events-csv")) link.search = query();
});

follow({ modes: ["hub"], everyMs: SELDOM_MS, load: async () => ({ progress: await api("judged-clips") }) });

onChange(() => {
  if (state.about.mode !== "hub" || !state.progress) return;
  const { here, asked, not_asked: notAsked, lost } = state.progress;
  const lacking = asked + notAsked + lost;
  const fates = [notAsked && `${notAsked} not asked for`, asked && `${asked} on the way`, lost && `${lost} that the station does not have`];
  byId("lacking").hidden = !lacking;
  byId("ask-all").hidden = !notAsked;
  write(byId("lacking-text"), `The sound of ${lacking} of ${counted(here + lacking, "verdict")} is not here: ${fates.filter(Boolean).join(", ")}. A model cannot learn from those.`);
});
