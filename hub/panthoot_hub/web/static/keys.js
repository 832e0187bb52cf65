// The keyboard. Its keys act on the open event, or else on the card in the frame, wherever the focus lies.
import { focusCard, gridActions } from "./grid.js";
import { byId, onPress } from "./page.js";
import { dialogActions, show } from "./review.js";
import { state } from "./state.js";
import { undo } from "./verdicts.js";

const KEYS = {
  " ": "play", a: "ask", c: "confirm", x: "reject", s: "unsure", l: "label", u: "undo", n: "onward", o: "open",
  j: "next", k: "previous", arrowright: "next", arrowleft: "previous",
};

async function takeBack() {
  const n = await undo();
  if (n !== undefined) state.dialog ? show(n) : focusCard(n);
}

function actionFor({ key, target }) {
  const name = key === "Enter" && target.matches(".card") ? "open" : KEYS[key.toLowerCase()];
  const isTyping = target.matches("input:not([type=range]), textarea, #filters *");
  if (isTyping || (key.startsWith("Arrow") && target.matches("input, select, .chart, .map *"))) return null;
  if (state.view.incident && !state.dialog) return null;
  if (name === "undo") return takeBack;
  if (state.dialog) return /^[1-9]$/.test(key) ? () => dialogActions.numbered(Number(key)) : dialogActions[name];
  const isElsewhere = target !== document.body && !target.closest(".card");
  return state.grid.current === null || (key === " " && isElsewhere) ? null : gridActions[name];
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !event.key) return;
  const action = actionFor(event);
  if (action || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (action && !event.repeat) action();
});
// Firefox presses the focused button when Space is let go.
addEventListener("keyup", (event) => event.key === " " && actionFor(event) && event.preventDefault());
onPress(byId("undo"), takeBack);
