// Calls for each hour listened. A finger, a mouse or the arrow keys choose the bar that is read out under each chart.
import { SELDOM_MS, follow } from "./feeds.js";
import { api, byId, counted, element, keepChildren, set, write } from "./page.js";
import { onChangeOf, query, state } from "./state.js";

const figure = (number) => String(Number(number.toPrecision(number < 100 ? 2 : 3)));

follow({
  modes: ["hub"],
  key: query,
  everyMs: SELDOM_MS,
  load: async (own) => ({ activity: { ...(await api(`activity?${own}`)), query: own } }),
});

// One call in a station's first seconds would be thousands an hour, and flatten every other bar.
const LEAST_HOURS = 0.016;

class Chart {
  entries = [];
  /** The name of the bar that was chosen. Until one is, the highest is read out. */
  chosen = null;

  constructor(parent, nameOf, ticks) {
    Object.assign(this, { nameOf, ticks, bars: element("div", "chart"), reading: element("p", "reading") });
    set(this.bars, { role: "slider", tabindex: 0, "aria-label": parent.textContent, "aria-valuemin": 0 });
    parent.append(this.bars, this.reading);
    this.bars.onpointerdown = this.bars.onpointermove = ({ clientX }) => {
      const { left, width } = this.bars.getBoundingClientRect();
      this.choose(Math.floor(((clientX - left) / width) * this.entries.length));
    };
    this.bars.onkeydown = (event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
      if (!by) return;
      event.preventDefault();
      this.choose(this.index + by);
    };
  }

  choose(index) {
    const entry = this.entries[Math.min(Math.max(index, 0), this.entries.length - 1)];
    this.chosen = entry && this.nameOf(entry);
    this.draw(this.entries);
  }

  draw(entries) {
    const [names, rates] = [entries.map(this.nameOf), entries.map((entry) => (entry.listened_h < LEAST_HOURS ? 0 : (entry.calls_per_h ?? 0)))];
    const [busiest, longest] = [Math.max(0, ...rates), Math.max(0, ...entries.map((entry) => entry.listened_h))];
    this.entries = entries;
    this.index = names.includes(this.chosen) ? names.indexOf(this.chosen) : entries.findLastIndex((entry, index) => rates[index] === busiest && entry.calls_per_h !== null);
    if (this.index < 0) this.index = entries.length - 1;
    this.bars.dataset.scale = busiest ? `${figure(busiest)} an hour` : "";
    this.bars.style.gap = entries.length > 100 ? "0" : "";
    keepChildren(this.bars, names, () => element("div", "", element("div", "calls"), element("div", "effort"))).forEach((column, index) => {
      column.firstChild.style.height = `${(100 * rates[index]) / (busiest || 1)}%`;
      column.lastChild.style.height = `${(100 * entries[index].listened_h) / (longest || 1)}%`;
      column.className = `${entries[index].listened_h ? "" : "unheard"} ${index === this.index ? "chosen" : ""}`;
      const hasRoom = index < Math.max(1, 0.8 * entries.length);
      column.dataset.tick = hasRoom && index % Math.ceil(entries.length / this.ticks) === 0 ? names[index] : "";
    });
    const text = entries.length ? `${names[this.index]}: ${inWords(entries[this.index])}` : "";
    write(this.reading, text);
    set(this.bars, { "aria-valuemax": entries.length - 1, "aria-valuenow": this.index, "aria-valuetext": text });
  }
}

function inWords({ calls, calls_awaiting_effort: waiting, listened_h: hours, calls_per_h: rate }) {
  const more = waiting ? ` The listening for ${counted(waiting, "more call")} is not yet reported.` : "";
  if (rate === null) return waiting ? `${counted(waiting, "call")}, whose listening is not yet reported.` : "nobody was listening.";
  if (hours < LEAST_HOURS) return `${counted(calls - waiting, "call")} in under a minute, which is too little for a rate.${more}`;
  return `${figure(rate)} an hour, from ${counted(calls - waiting, "call")} in ${figure(hours)}\u00a0h.${more}`;
}

const hourly = new Chart(byId("by-hour"), (entry) => `${String(entry.hour).padStart(2, "0")}:00`, 4);
const daily = new Chart(byId("by-day"), (entry) => entry.date, 3);

function summaryOf({ by_day: days, left_out: { rejected, without_true_time: untimed } }) {
  if (!days.length) return "The last day is before the first.";
  const calls = counted(days.reduce((sum, day) => sum + day.calls, 0), state.view.verdict === "rejected" ? "rejected alert" : "call");
  const others = [rejected && `${rejected} rejected`, untimed && `${untimed} from replays or unset clocks`].filter(Boolean);
  return `${calls} from ${days[0].date} to ${days.at(-1).date}.${others.length ? ` Listed, but not counted: ${others.join(", and ")}.` : ""}`;
}

onChangeOf(() => [state.activity.query === query() && state.activity], (activity) => {
  hourly.draw(activity.by_hour ?? []);
  daily.draw(activity.by_day ?? []);
  write(byId("charted"), activity ? summaryOf(activity) : "Loading…");
});
