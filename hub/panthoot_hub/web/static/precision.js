// How many of a scan's events are right.
import { follow } from "./feeds.js";
import { api, byId, counted, element, write } from "./page.js";
import { onChangeOf, state } from "./state.js";

follow({
  modes: ["review"],
  async load() {
    const [precision, all, judged] = await Promise.all(["precision", "count?sampled=true", "count?sampled=true&verdict=reviewed"].map((path) => api(path)));
    return { progress: { precision, all: all.events, judged: judged.events } };
  },
});

onChangeOf(() => [state.about.mode === "review" && state.progress], (progress) => {
  if (!progress) return;
  write(byId("summary"), state.about.name);
  write(byId("progress"), `${progress.judged} of ${progress.all} in the sample ${progress.judged === 1 ? "is" : "are"} judged.`);
  drawPrecision(progress.precision);
});

function drawPrecision({ rows, unflagged, other_verdicts: others }) {
  const percent = (share) => Math.round(100 * share);
  const estimate = (row) =>
    row.precision === null ? "judge more" : `${percent(row.precision)} % (${percent(row.low)}\u2013${percent(row.high)})`;
  const cells = (row) => [row.label, row.threshold, row.events, row.reviewed, estimate(row)];
  byId("precision").replaceChildren(
    ...rows.map((row) => element("tr", "", ...cells(row).map((cell) => element("td", "", String(cell))))),
  );
  byId("unflagged").textContent = unflagged.reviewed
    ? `${unflagged.with_calls} of ${counted(unflagged.reviewed, "stretch", "stretches")} in which nothing was found held a call.` : "";

  const whole = rows.filter((row, index) => row.label !== rows[index - 1]?.label); // each label's first row has all its events
  const sum = (name) => whole.reduce((total, row) => total + row[name], 0);
  const waiting = sum("reviewed") - sum("unsure") - sum("counted");
  byId("not-counted").textContent = [
    sum("unsure") && `Left out as not sure: ${sum("unsure")}.`,
    waiting && `Kept, but left out until those drawn before them are judged, so that the sample stays fair: ${waiting}.`,
    others && `Kept for training, though this scan found no such event: ${others}.`,
  ].filter(Boolean).join(" ");
}
