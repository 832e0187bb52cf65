// Starts the page. Each of its parts follows the state by itself.
import "./charts.js";
import { SELDOM_MS, follow, refresh, start } from "./feeds.js";
import "./filters.js";
import "./grid.js";
import "./incident.js";
import "./keys.js";
import "./list.js";
import { api, byId, write } from "./page.js";
import "./park.js";
import "./precision.js";
import "./search.js";
import { go, onChange, state } from "./state.js";
import "./stations.js";
import "./threats.js";
import { onSaved } from "./verdicts.js";

const tabs = [...byId("tabs").children];

follow({
  isFirst: true,
  everyMs: SELDOM_MS,
  async load() {
    const about = await api("about");
    return { about, aheadMs: new Date(about.now) - Date.now() };
  },
});

function drawTrouble() {
  const { trouble, about: { broker } } = state;
  const cutOff = broker?.connected === false ? `The hub has lost its link to the stations (the broker), so no new alert can come. ${broker.problem ?? ""}` : "";
  const text = trouble ? `This page may be out of date. ${trouble}` : cutOff;
  byId("trouble").hidden = !text;
  write(byId("trouble"), text);
}

for (const tab of tabs) {
  tab.onclick = () => {
    go({ tab: tab.value }, tab.value !== state.view.tab);
    scrollTo(0, 0);
  };
}

onChange(() => {
  const { about, view } = state;
  document.body.className = about.mode;
  document.body.dataset.showing = view.tab || "alerts";
  for (const tab of tabs) tab.setAttribute("aria-current", String(tab.value === view.tab));
  if (about.mode === "hub") write(byId("zone"), `times in ${about.timezone}`);
});
onSaved(refresh);
start(drawTrouble);
