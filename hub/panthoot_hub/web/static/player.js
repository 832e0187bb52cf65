// The page's one player. It has no controls of its own, which would keep the keys for themselves.
import { byId } from "./page.js";
import { change, say } from "./state.js";

const LEAD_S = 0.5;
const sound = byId("sound");
let picture = null;

export const isPlaying = (own) => own === picture && !sound.paused;
export const playWord = (own) => (!isPlaying(own) ? "Play" : sound.readyState < 3 ? "Loading…" : "Pause");

/** Plays from just before the marked stretch, or goes on from where it was. */
export function toggle(own) {
  if (!own?.clip) return;
  if (isPlaying(own)) sound.pause();
  else play(own, own === picture && !sound.ended ? null : Math.max(0, own.clip.start_s - own.clip.from_s - LEAD_S));
}

export function play(own, after_s) {
  seek(own, after_s);
  sound.play().catch(() => {}); // moving on interrupts it, and a failure has its own event
}

export function seek(own, after_s) {
  if (own !== picture) {
    picture?.showPosition(null);
    picture = own;
    sound.src = `api/events/${own.n}/clip.wav`;
  }
  if (after_s !== null) own.showPosition((sound.currentTime = after_s));
}

export function stop() {
  sound.pause();
  picture?.showPosition(null);
  picture = null;
}

function follow() {
  picture?.showPosition(sound.currentTime);
  if (!sound.paused) requestAnimationFrame(follow);
}

sound.addEventListener("playing", follow);
for (const kind of ["play", "playing", "waiting", "pause"]) sound.addEventListener(kind, () => change());
sound.onerror = () => {
  stop();
  say("The sound could not be loaded. Try Play again.", "bad");
};
