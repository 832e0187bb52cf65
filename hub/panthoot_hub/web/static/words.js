// How events and verdicts are put into words.
import { now, state } from "./state.js";

export const [NO_CALL, NOT_SURE] = ["background", "?"];
export const NOT_SHOWN = "No verdict was saved for this one: it had not been shown yet.";
export const WHICH_CALL = "Which call is it? Choose its label, or type one.";
export const isUnflagged = (event) => event.label === NO_CALL;
const isUnsure = (verdict) => verdict.startsWith(NOT_SURE) || verdict.endsWith(NOT_SURE);
export const isCall = (verdict) => verdict !== NO_CALL && !isUnsure(verdict);

const formats = new Map();
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** In the hub's zone, as 2027-01-02 13:41:07, which is how Swedish writes it. */
export function localTime(time) {
  const { timezone, utc_offset: offset } = state.about;
  const format = (timeZone) => new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
  try {
    if (!formats.has(timezone)) formats.set(timezone, format(timezone));
    return formats.get(timezone).format(new Date(time));
  } catch { // no browser knows "UTC+8", and older ones do not know "+08:00"
    const aheadMs = -new Date(`1970-01-01T00:00${offset}`);
    return format("UTC").format(new Date(time).getTime() + aheadMs);
  }
}

/** As 13:41, with its date if that is not today. */
export function clockOf(time, withSeconds = false) {
  const [date, clock] = localTime(time).split(" ");
  return clock.slice(0, withSeconds ? 8 : 5) + (date === localTime(now()).split(" ")[0] ? "" : ` on ${dayOf(time)}`);
}

/** As 4 Jan, with the year if that is long ago. */
export function dayOf(time) {
  const [year, month, day] = localTime(time).split(/[- ]/);
  return [Number(day), MONTHS[month - 1], ...(secondsSince(time) > 180 * 86_400 ? [year] : [])].join("\u00a0");
}

export const secondsSince = (time) => (now() - new Date(time)) / 1000;

export function ago(time) {
  const seconds = secondsSince(time);
  if (seconds < 60) return "just now";
  const [size, unit] = seconds >= 172_800 ? [86_400, "days"] : seconds >= 7200 ? [3600, "h"] : [60, "min"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

export const isThreat = (label) => Boolean(state.about.threats?.some((own) => own.toLowerCase() === label.toLowerCase()));
export const placeOf = (name, place) => (place && place !== name ? `${place} (${name})` : name);
/** The label that it is listed, charted and filtered under. */
export const labelOf = ({ label, verdict }) => (verdict && isCall(verdict) ? verdict : label);

/** As 1:05, or 2:01:05. */
export function minutes(seconds) {
  const [whole, two] = [Math.floor(seconds + 1e-6), (number) => String(number).padStart(2, "0")];
  const [hours, rest] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(rest)}` : rest}:${two(whole % 60)}`;
}

const fileOf = (event) => event.file.split(/[\\/]/).pop();
export const inFile = (event) => (event.file ? `${minutes(event.start_s)} into ${fileOf(event)}` : "");

export function when(event) {
  if (event.file) return event.clock ?? inFile(event);
  return event.clock_synced ? localTime(event.start) : `${localTime(event.time)} or earlier`;
}

export const where = (event) => (event.replay ? "replay on " : "") + (event.site ?? placeOf(event.station, event.place) ?? fileOf(event));
export const what = (event) =>
  isUnflagged(event) ? "nothing found" : event.label + (event.sonotype ? ` (${event.sonotype})` : "");

/** The label that Yes stands for. Where nothing was found, that is clear only if there is just one. */
export function proposed(event) {
  if (!isUnflagged(event)) return event.label;
  return state.about.labels.length === 1 ? state.about.labels[0] : "";
}

export function question(event) {
  if (!isUnflagged(event)) return `Is this ${what(event)}?`;
  return proposed(event) ? `Any ${proposed(event)} here?` : "Any of your calls here?";
}

export const scoreOf = (event) => (event.score === null || isUnflagged(event) ? "" : event.score.toFixed(2));

export function stateOf(event) {
  if (!event.phase?.endsWith("start")) return "";
  return event.going_on ? "going on" : "end unknown";
}

export function caveatOf(event) {
  if (event.replay) return "A file was played at this time. It counts in no chart or table.";
  if (event.shadow) return `The model ${event.model} runs in shadow. This rang nobody.`;
  if (event.clock_synced === false) return "This station's clock was not set, so the time is when the alert reached the hub.";
  if (state.about.mode === "review" && event.score === null) return "Judged earlier. This scan found no such event.";
  return event.imported ? "Read from the station's card." : "";
}

export const heard = (verdict) => (isUnsure(verdict) ? "not sure" : verdict);

/** A word for a list, and a class for its colour. */
export function outcomeOf({ label, verdict }) {
  if (!verdict) return ["", ""];
  if (isUnsure(verdict)) return ["not sure", "unsure"];
  if (verdict === NO_CALL) return [label === NO_CALL ? NO_CALL : "rejected", "rejected"];
  return verdict === label ? ["confirmed", "confirmed"] : [`is ${verdict}`, "confirmed"];
}

/** What is stored for an event, or why its latest verdict is not, and a class for its colour. */
export function savedOf(event) {
  const unsaved = state.unsaved.get(event.n);
  if (unsaved) return unsaved.problem ? ["NOT SAVED", "failed"] : ["Saving…", ""];
  if (!event.verdict) return ["No verdict yet", ""];
  return [`Saved: ${heard(event.verdict)}${event.part?.high_hz ? ", with a box" : ""}`, outcomeOf(event)[1]];
}
