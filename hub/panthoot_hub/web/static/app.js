// Keeps the page up to date.
import { lookForClips } from "./clips.js";
import { loadGrid } from "./grid.js";
import "./keys.js";
import { loadList, offer, takeFilters } from "./list.js";
import { api, byId, counted, onPress, write } from "./page.js";
import { drawActivity, drawPrecision, drawStations } from "./panels.js";
import "./search.js";
import { change, onChange, say, state } from "./state.js";
import { onSaved } from "./verdicts.js";

const REFRESH_MS = 1500;
const SUMMARIES_EVERY = 4;

const summaries = {
  async hub() {
    const { query } = state.list;
    const [{ stations }, activity, progress] = await Promise.all(["stations", `activity?${query}`, "judged-clips"].map((path) => api(path)));
    offer(byId("filters").elements.station, stations.map((station) => station.name), [""]);
    drawStations(stations);
    if (query === state.list.query) drawActivity(activity);
    return progress;
  },
  async review() {
    const [precision, all, judged] = await Promise.all(["precision", "count?sampled=true", "count?sampled=true&verdict=reviewed"].map((path) => api(path)));
    drawPrecision(precision);
    return { all: all.events, judged: judged.events };
  },
  search: () => api("search"),
};

async function load(withSummaries) {
  const isFirst = !state.about.mode;
  if (withSummaries || isFirst) change({ about: await api("about") });
  if (isFirst) {
    takeFilters();
    if (state.about.mode !== "hub") loadGrid();
  }
  const summed = withSummaries || isFirst ? summaries[state.about.mode]() : state.progress;
  const [progress] = await Promise.all([summed, loadList(), lookForClips()]);
  const { broker } = state.about;
  const trouble = broker?.connected === false ? `The hub has no broker, so this may be out of date. ${broker.problem ?? ""}` : "";
  change({ progress, trouble });
}

// One at a time, so that an older answer never replaces a newer one. Those asked for meanwhile are done as one.
let [running, again] = [false, false];
async function refresh(withSummaries = true) {
  again ||= running && withSummaries;
  if (running) return;
  running = true;
  await load(withSummaries).catch(troubled);
  running = false;
  if (!again) return;
  again = false;
  refresh();
}

function troubled(error) {
  change({ trouble: `This page may be out of date. ${error.message}` });
  drawTrouble();
}

function drawTrouble() {
  byId("trouble").hidden = !state.trouble;
  write(byId("trouble"), state.trouble);
}

function drawClipsOfVerdicts({ here, asked, not_asked: notAsked, lost }) {
  const lacking = asked + notAsked + lost;
  const fates = [notAsked && `${notAsked} not asked for`, asked && `${asked} on the way`, lost && `${lost} that the station does not have`];
  byId("lacking").hidden = !lacking;
  byId("ask-all").hidden = !notAsked;
  write(byId("lacking-text"), `The sound of ${lacking} of ${counted(here + lacking, "verdict")} is not here: ${fates.filter(Boolean).join(", ")}. A model cannot learn from those.`);
}

onChange(() => {
  const { about, progress } = state;
  document.body.className = about.mode;
  drawTrouble();
  if (about.mode === "hub") write(byId("zone"), `times in ${about.timezone}`);
  if (about.mode === "hub" && progress) drawClipsOfVerdicts(progress);
  if (about.mode === "review" && progress) {
    write(byId("summary"), about.name);
    write(byId("progress"), `${progress.judged} of ${progress.all} in the sample ${progress.judged === 1 ? "is" : "are"} judged.`);
  }
});
onSaved(() => refresh());
onPress(byId("ask-all"), () => api("judged-clips", "POST").then(() => refresh(), (error) => say(error.message, "bad")));
byId("filters").onchange = () => {
  takeFilters();
  if (state.about.mode !== "search" && state.grid.numbers) loadGrid();
  refresh();
};

// Only a hub and a training change by themselves. Otherwise it is enough to know that Panthoot is still there.
for (let round = 0; ; round++) {
  const isDue = round % SUMMARIES_EVERY === 0;
  if (round === 0 || (!document.hidden && (state.about.mode === "hub" || state.trouble))) await refresh(isDue);
  else if (state.progress?.training?.doing) await refresh();
  else if (isDue && !document.hidden) await api("about").catch(troubled);
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
