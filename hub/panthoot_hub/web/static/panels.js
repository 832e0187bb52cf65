// The parts of the page that only show things.
import { byId, counted, element } from "./page.js";

const STATIONS_SHOWN = 12;
let showAllStations = false;

export function drawStations(stations) {
  const counts = {};
  for (const { state } of stations) counts[state] = (counts[state] ?? 0) + 1;
  byId("summary").textContent =
    Object.entries(counts).map(([state, count]) => `${count} ${state}`).join(" · ") || "No station has called yet.";

  // Faulty stations come first, and are never folded away.
  const faulty = stations.filter(({ state }) => !["listening", "resting"].includes(state)).length;
  const shown = showAllStations ? stations : stations.slice(0, Math.max(STATIONS_SHOWN, faulty));
  byId("stations").replaceChildren(...shown.map(stationCard));
  const more = byId("all-stations");
  more.hidden = shown.length === stations.length;
  more.textContent = `Show all ${stations.length}`;
  more.onclick = () => {
    showAllStations = true;
    drawStations(stations);
  };
}

function stationCard({ name, place, state, reason, health, reply, missing_messages: missing, reused_numbers: reused }) {
  const facts = [
    place,
    health?.replay && "a file played as a test",
    health?.battery_percent != null && `battery ${health.battery_percent} %`,
    state === "listening" && health.level_db != null && `${Math.round(health.level_db)} dBFS`,
    missing > 0 && `${missing} messages to come`,
    reused > 0 && "put back from an old card, and reuses its numbers: its alerts are kept, but upgrade it",
    reply && !reply.done && !reply.event && reply.text,
  ];
  return element(
    "li", state,
    element("p", "", element("span", "state", state), element("strong", "", name)),
    element("p", "note", facts.filter(Boolean).join(" · ")),
    element("p", "", reason),
  );
}

export function drawActivity({ by_hour: hours, by_day: days }) {
  drawChart(byId("by-hour"), hours, (entry) => `${String(entry.hour).padStart(2, "0")}:00`, 6);
  drawChart(byId("by-day"), days, (entry) => entry.date, Math.ceil(days.length / 3));
}

function drawChart(chart, entries, nameOf, tickEvery) {
  const busiest = Math.max(0, ...entries.map((entry) => entry.calls_per_h ?? 0));
  const longest = Math.max(0, ...entries.map((entry) => entry.listened_h));
  chart.dataset.scale = `up to ${busiest.toPrecision(2)} calls an hour, and ${Math.round(longest)} h listened`;
  chart.style.gap = entries.length > 100 ? "0" : "";
  const columns = entries.map((entry, index) => {
    const [calls, effort] = [element("div", "calls"), element("div", "effort")];
    calls.style.height = `${(100 * (entry.calls_per_h ?? 0)) / (busiest || 1)}%`;
    effort.style.height = `${(100 * entry.listened_h) / (longest || 1)}%`;
    const column = element("div", entry.listened_h ? "" : "unheard", calls, effort);
    const waiting = entry.calls_awaiting_effort;
    column.title = `${nameOf(entry)}: ${entry.calls - waiting} calls in ${entry.listened_h.toFixed(1)} h`;
    if (waiting) column.title += `, and ${waiting} whose listening is not yet reported`;
    if (index % tickEvery === 0) column.dataset.tick = nameOf(entry);
    return column;
  });
  chart.replaceChildren(...columns);
}

export function drawPrecision({ rows, unflagged, other_verdicts: others }) {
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
