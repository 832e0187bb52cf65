// Saving verdicts, one after another, taking them back, and the bar that says what was saved.
import { api, byId, counted, onPress, write } from "./page.js";
import { change, onChange, say, state } from "./state.js";
import { heard, isCall, when, where } from "./words.js";

let queue = Promise.resolve();
const afterSaving = [];

export const onSaved = (action) => afterSaving.push(action);
export const allSaved = () => queue.then(() => state.unsaved.size === 0);
const inTurn = (work) => (queue = queue.then(work));
const drawnIn = (event) => (event.part?.high_hz ? event.part : null);
const named = (event) => `${where(event)}, ${when(event)}`;

/** Takes `{n, verdict, part}` for each event, as one step. Says whether all were saved. Without `part`, a box stays. */
export function judge(...wishes) {
  for (const wish of wishes) state.unsaved.set(wish.n, wish);
  say("Saving…");
  return inTurn(async () => {
    const before = wishes.map(({ n }) => state.events.get(n));
    const saved = await save(wishes);
    const differs = (old, now) => old.verdict !== now.verdict || JSON.stringify(old.part) !== JSON.stringify(now.part);
    const step = before.filter((old) => saved.includes(old.n) && differs(old, state.events.get(old.n)));
    if (step.length) state.history.push(step);
    const event = state.events.get(wishes[0].n);
    const which = wishes.length > 1 ? counted(saved.length, "stretch", "stretches") : named(event);
    if (!saved.length) say("");
    else say(event.verdict ? `Saved “${heard(event.verdict)}” for ${which}.` : `Cleared the verdict on ${which}.`, "good");
    return saved.length === wishes.length;
  });
}

/** The last step that was saved on this page, whichever event is open. Gives the number of its first event. */
export function undo() {
  return inTurn(async () => {
    const step = state.history.pop();
    if (!step) return say("There is no verdict of this sitting to take back.");
    const wishes = step.map((old) => ({ n: old.n, verdict: old.verdict, part: drawnIn(old) }));
    for (const wish of wishes) state.unsaved.set(wish.n, wish);
    const [first] = step;
    const now = first.verdict ? `is “${heard(first.verdict)}” again` : "has no verdict now";
    if ((await save(wishes)).length < step.length) say("");
    else say(step.length > 1 ? `Took back ${step.length} verdicts.` : `Took it back: ${named(first)} ${now}.`, "good");
    return first.n;
  });
}

async function save(wishes) {
  const saved = [];
  let problem = "";
  for (const wish of wishes) {
    const part = wish.part === undefined && wish.verdict && isCall(wish.verdict) ? drawnIn(state.events.get(wish.n)) : wish.part;
    state.version++;
    try {
      if (problem) throw new Error(problem); // ten time limits in a row would hide the first for minutes
      state.events.set(wish.n, await api(`events/${wish.n}/verdict`, "PUT", { verdict: wish.verdict, part }));
      if (state.unsaved.get(wish.n) === wish) state.unsaved.delete(wish.n);
      saved.push(wish.n);
    } catch (error) {
      wish.problem = problem = error.message;
    }
    state.version++;
  }
  if (saved.length) for (const action of afterSaving) action(wishes.filter(({ n }) => saved.includes(n)));
  return saved;
}

const failed = () => [...state.unsaved.values()].filter((wish) => wish.problem);

onPress(byId("retry"), () => failed().forEach(({ problem, ...wish }) => judge(wish)));
onPress(byId("give-up"), () => {
  for (const { n } of failed()) state.unsaved.delete(n);
  change();
});
addEventListener("beforeunload", (event) => state.unsaved.size && event.preventDefault());

onChange(() => {
  const [first, ...others] = failed();
  byId("failure").hidden = !first;
  if (first) {
    const which = others.length ? `${others.length + 1} verdicts are` : `The verdict on ${named(state.events.get(first.n))} is`;
    write(byId("failure-text"), `${which} NOT saved. ${first.problem}`);
  }
  write(byId("said"), state.said.text);
  byId("saved").className = state.said.tone;
  byId("saved").hidden = !state.said.text;
  byId("undo").hidden = !state.history.length;
});
