// One event, large: hearing it, boxing its call, and giving any verdict.
import { askForClip, canAsk, lacksClip, whyNoClip } from "./clips.js";
import { api, button, byId, element, enable, keepChildren, onPress, write } from "./page.js";
import { Picture } from "./picture.js";
import { playWord, seek, stop, toggle } from "./player.js";
import { change, fetchEvents, go, onChange, say, state } from "./state.js";
import { judge, onSaved } from "./verdicts.js";
import { NO_CALL, NOT_SHOWN, NOT_SURE, WHICH_CALL, caveatOf, inFile, proposed, question, savedOf, scoreOf, when, where } from "./words.js";

/** Nobody has looked at a picture that has been there for less than this. */
export const GLANCE_MS = 400;
const LABEL_BUTTONS = 9;
const [dialog, typed] = [byId("review"), byId("heard")];
let picture = null;

const current = () => state.events.get(state.dialog.n);
const otherLabels = () => state.about.labels.filter((label) => label !== proposed(current())).slice(0, LABEL_BUTTONS);

/** `numbers` stay as they are while it is open. With `query`, they are the start of all that fit that. */
export function openReview(n, numbers, query = null) {
  const series = { numbers: [...numbers], query, total: query === null ? numbers.length : null };
  show(n, series);
  if (query !== null) api(`count?${query}`).then(({ events }) => change({ total: events }, series), () => {});
}

export function show(n, series = state.dialog.series) {
  stop();
  typed.value = "";
  picture = null;
  if (!series.numbers.includes(n)) series = { numbers: [n], query: null, total: 1 };
  if (!dialog.open) dialog.showModal();
  dialog.append(byId("bar"));
  dialog.focus();
  change({ dialog: { n, series, since: performance.now(), box: undefined } });
}

async function step(by) {
  const { n, series } = state.dialog;
  const place = series.numbers.indexOf(n) + by;
  if (place === series.numbers.length && series.query !== null) {
    const more = await fetchEvents(`events?${series.query}&before=${n}`).catch((error) => say(error.message, "bad"));
    series.numbers.push(...(more ?? []).filter((own) => !series.numbers.includes(own)));
  }
  if (state.dialog?.n !== n || series.numbers[place] === undefined) return false;
  show(series.numbers[place]);
  return true;
}

/** How long it is until a verdict can be given. A hub's alert can have one without its sound, as after a patrol. */
function waitMs() {
  const isUnheard = state.about.mode === "hub" && (lacksClip(current()) || picture?.problem);
  return (isUnheard ? state.dialog.since : (picture?.shownAt ?? Infinity)) + GLANCE_MS - performance.now();
}

const isSaving = () => state.unsaved.has(state.dialog.n) && !state.unsaved.get(state.dialog.n).problem;

async function give(verdict) {
  const open = state.dialog;
  if (isSaving()) return;
  if (waitMs() > 0) return say(NOT_SHOWN, "bad");
  if (!(await judge({ n: open.n, verdict, part: open.box })) || state.dialog !== open) return;
  if (await step(1) || state.dialog !== open) return;
  typed.value = "";
  say(`${state.said.text} That was the last one.`, "good");
}

/** What was typed outranks what was proposed. */
function confirm() {
  const label = typed.value.trim() || proposed(current());
  if (label) return give(label);
  typed.focus();
  say(WHICH_CALL);
}

export const dialogActions = {
  play: () => toggle(picture),
  ask: () => askForClip(state.dialog.n),
  confirm,
  reject: () => give(NO_CALL),
  unsure: () => give(NOT_SURE),
  label: () => typed.focus(),
  numbered: (number) => otherLabels()[number - 1] && give(otherLabels()[number - 1]),
  next: () => step(1),
  previous: () => step(-1),
  clear: () => judge({ n: state.dialog.n, verdict: null }),
  unbox: () => change({ box: null }, state.dialog),
  close: () => dialog.close(),
  "its-incident"() {
    go({ incident: current().incident }, true);
    dialog.close();
  },
};
for (const [id, action] of Object.entries(dialogActions)) if (byId(id)) onPress(byId(id), action);
for (const id of ["play", "next", "previous"]) byId(id).onclick = dialogActions[id];
byId("relabel").onsubmit = (event) => {
  event.preventDefault();
  if (typed.value.trim()) confirm();
};
onSaved((wishes) => {
  if (wishes.some(({ n, part }) => n === state.dialog?.n && part === state.dialog.box)) state.dialog.box = undefined;
});
typed.oninput = () => change();
byId("position").oninput = ({ target }) => picture?.clip && seek(picture, Number(target.value));
byId("top").onchange = () => {
  stop();
  picture = null;
  change();
};
dialog.onclose = () => {
  if (dialog.open) return;
  stop();
  document.body.append(byId("bar"));
  change({ dialog: null });
};

function drawSound(event) {
  if (!picture && !lacksClip(event)) {
    picture = new Picture(event.n, {
      highHz: byId("top").value,
      ticks: dialog.clientWidth > 600 ? 9 : 5,
      onBox: (box) => change({ box }, state.dialog),
      onPosition: (after_s) => (byId("position").value = after_s),
    });
    byId("position").value = 0;
  }
  if (byId("spectrogram").firstChild !== picture?.node) byId("spectrogram").replaceChildren(picture?.node ?? "");
  byId("clip").hidden = !picture;
  byId("no-clip").hidden = Boolean(picture);
  byId("ask").hidden = !canAsk(event);
  write(byId("clip-state"), picture ? "" : whyNoClip(event));
  write(byId("play").firstChild, playWord(picture));
  enable(byId("play"), Boolean(picture?.clip));
  if (picture?.clip) byId("position").max = picture.clip.to_s - picture.clip.from_s;

  const { box } = state.dialog;
  const part = box === undefined ? event.part : box;
  picture?.showBox(part);
  byId("unbox").hidden = !part?.high_hz;
  const lasts_s = event.file ? event.end_s - event.start_s : (new Date(event.end ?? event.start) - new Date(event.start)) / 1000;
  const shown_s = picture?.clip ? picture.clip.end_s - picture.clip.start_s : Infinity;
  const cut = lasts_s > shown_s + 1 ? `This is the first ${Math.round(shown_s)} s of ${Math.round(lasts_s)} s. ` : "";
  const hint = box === undefined ? "Judge what lies between the two lines. To say just where the call is, drag a box around it."
    : "The box is not saved yet. Say what the call is to save it.";
  write(byId("box-hint"), cut + hint);
}

function drawChoices(event) {
  const [label, labels, wait] = [typed.value.trim(), otherLabels(), waitMs()];
  write(byId("confirm").firstChild, label ? `Save as ${label}` : `Yes, ${proposed(event) || "a call"}`);
  write(byId("other-question"), proposed(event) ? "Another call?" : "Which call?");
  const choices = keepChildren(byId("other-labels"), labels, (own) => {
    const choice = button("", element("span", "", own), () => give(own));
    choice.append(" ", element("kbd"));
    return choice;
  });
  choices.forEach((choice, index) => write(choice.lastChild, String(index + 1)));
  for (const choice of [...choices, ...["confirm", "reject", "unsure"].map(byId)]) enable(choice, wait <= 0 && !isSaving());
  if (wait > 0 && wait < Infinity) setTimeout(() => change(), wait + 5);
}

onChange(() => {
  if (!state.dialog) return;
  const [event, { numbers, total }] = [current(), state.dialog.series];
  const place = numbers.indexOf(event.n) + 1;
  write(byId("review-title"), question(event));
  write(byId("review-place"), `${place} of ${total === null ? "…" : Math.max(total, numbers.length).toLocaleString("en")}`);
  const facts = [where(event), when(event), event.clock && inFile(event), scoreOf(event) && `score ${scoreOf(event)}`, caveatOf(event)];
  write(byId("review-facts"), facts.filter(Boolean).join(" · "));
  const [saved, tone] = savedOf(event);
  write(byId("review-verdict"), saved);
  byId("review-verdict").className = `stored ${tone}`;
  byId("its-incident").hidden = !event.incident || Boolean(state.view.incident);
  byId("clear").hidden = !event.verdict;
  enable(byId("previous"), place > 1);
  enable(byId("next"), place < Math.max(total ?? Infinity, numbers.length));
  drawSound(event);
  drawChoices(event);
});
