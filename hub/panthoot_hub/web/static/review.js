// Hearing one event, and giving a verdict on it.
import { api, byId, caveatOf, verdictOf, what, when, where } from "./page.js";

const dialog = byId("review");
let current = null;
let list = { events: () => [], changed: () => {} };

export function setUpReview(owner) {
  list = owner;
  const actions = {
    ask: () => change(`events/${current.n}/clip`, "POST"),
    confirm: () => judge(current.label),
    reject: () => judge("background"),
    undo: () => change(`events/${current.n}/verdict`, "PUT", { verdict: null }),
    next: () => step(1),
    previous: () => step(-1),
    close: () => dialog.close(),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
  const keys = {
    a: actions.ask, c: actions.confirm, x: actions.reject, u: actions.undo, j: actions.next, k: actions.previous,
    l: () => byId("heard").focus(),
    " ": () => (byId("sound").paused ? play() : byId("sound").pause()),
  };
  document.addEventListener("keydown", (event) => {
    const action = keys[event.key.toLowerCase()];
    if (!dialog.open || !action || event.target === byId("heard") || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  byId("relabel").onsubmit = (event) => {
    event.preventDefault();
    if (byId("heard").value.trim()) judge(byId("heard").value);
  };
  byId("top").onchange = () => draw(current);
  dialog.onclose = () => byId("sound").pause();
  dialog.tabIndex = -1;
}

export function openReview(event) {
  if (!dialog.open) dialog.showModal();
  byId("heard").value = "";
  byId("sound").pause();
  dialog.focus();
  draw(event);
}

export async function refreshReview() {
  if (!dialog.open || current.clip !== "asked") return;
  const event = await api(`events/${current.n}`);
  if (event.n === current.n) draw(event);
}

function draw(event) {
  current = event;
  const verdict = verdictOf(event);
  byId("review-title").textContent = `${what(event)}, ${where(event)}`;
  const facts = [when(event), `score ${event.score.toFixed(2)}`, verdict || "not reviewed", caveatOf(event)];
  byId("review-facts").textContent = facts.filter(Boolean).join(" · ");
  const here = event.clip === "here";
  byId("clip").hidden = !here;
  byId("no-clip").hidden = here;
  byId("clip-state").textContent =
    event.clip === "asked" ? "Asked. It comes when the station is next online." : (event.clip ?? "");
  if (!here) return;
  byId("spectrogram").src = `api/events/${event.n}/clip.png?high_hz=${byId("top").value}`;
  if (byId("sound").getAttribute("src") !== `api/events/${event.n}/clip.flac`) {
    byId("sound").src = `api/events/${event.n}/clip.flac`;
  }
}

function play() {
  if (current.clip === "here") byId("sound").play().catch(() => {}); // moving on interrupts it
}

async function change(path, method, body) {
  try {
    const event = await api(path, method, body);
    list.changed(event);
    if (event.n === current.n) draw(event);
    return true;
  } catch (error) {
    byId("review-facts").textContent = `Not done: ${error.message}`;
    return false;
  }
}

async function judge(verdict) {
  const [n, following] = [current.n, neighbour(1)];
  if ((await change(`events/${n}/verdict`, "PUT", { verdict })) && current.n === n) openReview(following ?? current);
}

function neighbour(by) {
  const events = list.events();
  return events[events.findIndex((event) => event.n === current.n) + by];
}

function step(by) {
  const event = neighbour(by);
  if (event) openReview(event);
}
