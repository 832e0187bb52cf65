// Ten events side by side, to be judged at a glance. None moves until the next ten are asked for.
import { askForClip, canAsk, lacksClip, whyNoClip } from "./clips.js";
import { button, byId, element, enable, keepChildren, onPress, write } from "./page.js";
import { Picture } from "./picture.js";
import { playWord, stop, toggle } from "./player.js";
import { GLANCE_MS, dialogActions, openReview } from "./review.js";
import { change, fetchEvents, onChange, onChangeOf, query, say, state } from "./state.js";
import { allSaved, judge, onSaved } from "./verdicts.js";
import { NO_CALL, NOT_SHOWN, NOT_SURE, WHICH_CALL, inFile, isCall, isUnflagged, proposed, question, savedOf, when, where } from "./words.js";

const TEN = 10;
const THINKING_MS = 120_000;
const NOTHING_LEFT = "Nothing is left to judge here.";
const cards = byId("cards");
let movedOnAt = 0;

const cardOf = (n) => [...cards.children].find((card) => card.key === n);
const isShown = (n) => performance.now() - (cardOf(n)?.picture?.shownAt ?? Infinity) >= GLANCE_MS;
const isOpen = (n) => !state.events.get(n).verdict && !state.unsaved.has(n);
const unasked = () => state.grid.numbers.filter((n) => state.events.get(n).clip === null);
const rest = () => state.grid.numbers.filter((n) => isOpen(n) && isShown(n));

/** The first ten, or with `onward` those after the present ones. */
export async function loadGrid(onward = false) {
  if (onward && state.grid.loading) return;
  const [old, loading] = [state.grid, { ...state.grid, loading: true }];
  change({ grid: loading });
  try {
    if (onward && !(await allSaved())) throw new Error("Some verdicts are not saved. Try them again, or give them up.");
    const numbers = await (state.about.mode === "search" ? round(onward) : unjudged(onward ? old.numbers?.at(-1) : null));
    if (state.grid !== loading) return;
    const isSame = onward && numbers.length > 0 && String(numbers) === String(old.numbers);
    const note = numbers.length ? (isSame ? "These are the same again. Judge some of them to get others." : "") : NOTHING_LEFT;
    stop();
    movedOnAt = performance.now();
    change({ grid: { numbers, current: numbers.find(isOpen) ?? numbers[0] ?? null, loading: false, note } });
    if (onward && !state.dialog) {
      byId("grid-section").scrollIntoView();
      cardOf(state.grid.current)?.focus({ preventScroll: true });
    }
  } catch (error) {
    if (state.grid === loading) change({ grid: { ...old, loading: false, note: error.message } });
  }
}

const round = (anew) => fetchEvents("search/round", anew ? "POST" : "GET", {}, THINKING_MS);

/** Those that were passed over come again at the end. */
async function unjudged(after) {
  const chosen = new URLSearchParams(query());
  if (!chosen.has("verdict")) chosen.set("verdict", "unreviewed");
  const numbers = await fetchEvents(`events?${chosen}&limit=${TEN}${after ? `&before=${after}` : ""}`);
  return numbers.length || !after ? numbers : unjudged(null);
}

/** Says whether the verdict was taken. */
function give(n, verdict) {
  if (isShown(n)) judge({ n, verdict });
  else say(NOT_SHOWN, "bad");
  return isShown(n);
}

function confirm(n) {
  const label = proposed(state.events.get(n));
  if (label) return give(n, label);
  openReview(n, state.grid.numbers);
  say(WHICH_CALL);
}

export function focusCard(n) {
  cardOf(n)?.focus({ preventScroll: true });
  cardOf(n)?.scrollIntoView({ block: "nearest" });
}

const move = (by) => focusCard(state.grid.numbers[state.grid.numbers.indexOf(state.grid.current) + by] ?? state.grid.current);

/** A key judges the card in the frame, if that is in sight, and moves on. A key that bounces does not judge two. */
const byKey = (action) => () => {
  const n = state.grid.current;
  const { top, bottom } = cardOf(n).querySelector(".sound").getBoundingClientRect();
  if (bottom < 0 || top > innerHeight) return focusCard(n);
  if (performance.now() - movedOnAt < GLANCE_MS) return say("That was too quick, so only the first key counted.", "bad");
  if (!action(n)) return;
  movedOnAt = performance.now();
  const { numbers } = state.grid;
  const following = [...numbers.slice(numbers.indexOf(n)), ...numbers].find(isOpen);
  following ? focusCard(following) : byId("next-ten").focus();
};

export const gridActions = {
  play: () => toggle(cardOf(state.grid.current).picture),
  ask: () => askForClip(state.grid.current),
  confirm: byKey(confirm),
  reject: byKey((n) => give(n, NO_CALL)),
  unsure: byKey((n) => give(n, NOT_SURE)),
  open: () => openReview(state.grid.current, state.grid.numbers),
  label() {
    gridActions.open();
    dialogActions.label();
  },
  next: () => move(1),
  previous: () => move(-1),
  onward: () => loadGrid(true),
};

function makeCard(n) {
  const event = state.events.get(n);
  const facts = element("p", "note", element("span", "", where(event)), element("span", "", when(event)));
  facts.title = inFile(event);
  const card = element(
    "li", "",
    element("h3", "question"), element("div", "sound"), facts,
    element("div", "choices",
      button("yes", "Yes", () => confirm(n)), button("no", "No", () => give(n, NO_CALL)),
      button("maybe", "Not sure", () => give(n, NOT_SURE))),
    element("div", "tools",
      button("play", "Play", () => toggle(card.picture)), button("open", "Open", () => openReview(n, state.grid.numbers)),
      element("span", "stored")),
  );
  card.tabIndex = -1;
  card.addEventListener("focusin", () => change({ current: n }, state.grid));
  return card;
}

function drawCard(card) {
  const [event, part] = [state.events.get(card.key), (name) => card.querySelector(`.${name}`)];
  if (!lacksClip(event) && !card.picture) part("sound").replaceChildren((card.picture = new Picture(event.n)).node);
  if (lacksClip(event) && card.why !== (card.why = whyNoClip(event))) {
    const ask = canAsk(event) && event.clip !== "asked" ? [button("", "Ask for the clip", () => askForClip(event.n))] : [];
    part("sound").replaceChildren(element("div", "picture", element("div", "plot message", element("p", "", card.why), ...ask)));
  }
  const [[saved, tone], { verdict }] = [savedOf(event), event];
  card.className = `card ${tone} ${event.n === state.grid.current ? "current" : ""}`;
  card.picture?.showBox(event.part);
  write(part("question"), (part("question").title = question(event)));
  write(part("stored"), saved);
  write(part("play"), playWord(card.picture));
  enable(part("play"), Boolean(card.picture?.clip));
  const isYes = isUnflagged(event) ? Boolean(verdict) && isCall(verdict) : verdict === event.label;
  for (const [name, isChosen] of [["yes", isYes], ["no", verdict === NO_CALL], ["maybe", verdict === NOT_SURE]]) {
    part(name).setAttribute("aria-pressed", String(isChosen));
    enable(part(name), isShown(event.n));
  }
  return card.picture?.clip && !isShown(event.n);
}

onPress(byId("next-ten"), gridActions.onward);
onPress(byId("reject-rest"), () => rest().length && judge(...rest().map((n) => ({ n, verdict: NO_CALL }))));
onPress(byId("ask-ten"), () => unasked().forEach(askForClip));
onPress(byId("show-grid"), () => loadGrid(true));
onPress(byId("hide-grid"), () => {
  stop();
  change({ grid: { numbers: null, current: null, loading: false, note: "" } });
});

// A verdict that is taken back after the last round may leave something to judge again.
onSaved(() => state.grid.numbers?.length === 0 && loadGrid(state.about.mode === "search"));

onChangeOf(() => [query()], () => {
  const { about: { mode }, grid } = state;
  if (mode === "review" || (mode === "hub") === Boolean(grid.numbers)) queueMicrotask(loadGrid);
});

let timer = null;
onChange(() => {
  const { numbers, loading, note } = state.grid;
  const isDone = state.about.purpose === "calibration" && numbers?.length === 0 && !loading && note === NOTHING_LEFT;
  byId("grid-section").hidden = isDone || (state.about.mode === "hub" && !numbers && !note);
  byId("ask-ten").hidden = !numbers || !unasked().length;
  const areNew = keepChildren(cards, numbers ?? [], makeCard).map(drawCard);
  clearTimeout(timer);
  if (areNew.some(Boolean)) timer = setTimeout(() => change(), GLANCE_MS / 4);
  const left = numbers ? rest().length : 0;
  write(byId("reject-rest"), `No to ${left === numbers?.length ? "all" : "the other"} ${left}`);
  byId("reject-rest").hidden = !left;
  write(byId("next-ten").firstChild, loading ? "Choosing…" : "Next ten");
  enable(byId("next-ten"), !loading);
  write(byId("grid-note"), note);
});
