// At a hub, an alert's sound lies at its station until somebody asks for it.
import { OFTEN_MS, follow } from "./feeds.js";
import { change, fetchEvents, say, state } from "./state.js";
import { sentence } from "./page.js";

export const lacksClip = (event) => event.clip !== "here";
export const canAsk = (event) => state.about.mode === "hub" && lacksClip(event);

export function whyNoClip({ clip }) {
  if (clip === "asked") return "The clip has been asked for. It comes when the station is next online.";
  return clip ? sentence(clip) : "Its sound is still at the station.";
}

export async function askForClip(n) {
  if (!canAsk(state.events.get(n))) return;
  await fetchEvents(`events/${n}/clip`, "POST").then(() => change(), (error) => say(error.message, "bad"));
}

function awaited() {
  const shown = new Set([state.dialog?.n, ...(state.grid.numbers ?? [])]);
  return [...shown].filter((n) => state.events.get(n)?.clip === "asked");
}

follow({
  key: () => (awaited().length ? "" : null),
  everyMs: OFTEN_MS,
  load: () => Promise.all(awaited().map((n) => fetchEvents(`events/${n}`))).then(() => ({})),
});
