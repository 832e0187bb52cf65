// The spectrogram of one event, with its axes. Each event gets a new one, so none is ever seen under another's title.
import { api, button, element } from "./page.js";
import { play } from "./player.js";
import { change } from "./state.js";
import { minutes } from "./words.js";

const DRAG_PX = 8;
const SLOW_LINK_MS = 90_000;
const TICKS_HZ = [0, 500, 1e3, 2e3, 4e3, 8e3, 16e3, 32e3, 64e3, 128e3];
const percent = (share) => `${100 * share}%`;

export class Picture {
  /** What `clip.json` says, once the picture can be seen. */
  clip = null;
  problem = "";
  shownAt = Infinity;

  /** With `onBox`, a box can be dragged on it. */
  constructor(n, { highHz = "", ticks = 4, onBox = null, onPosition = () => {} } = {}) {
    Object.assign(this, { n, ticks, onBox, onPosition, query: highHz && `?high_hz=${highHz}` });
    [this.box, this.head] = [element("div", "box"), element("div", "head")];
    this.box.hidden = this.head.hidden = true;
    this.node = element("div", "picture");
    this.load();
  }

  async load() {
    this.problem = "";
    this.node.replaceChildren(element("p", "plot message", "Loading the picture…"));
    const image = Object.assign(new Image(), { alt: "Spectrogram", draggable: false });
    const loaded = new Promise((resolve) => (image.onload = image.onerror = resolve));
    image.src = `api/events/${this.n}/clip.jpg${this.query}`;
    try {
      const [clip] = await Promise.all([api(`events/${this.n}/clip.json${this.query}`, "GET", {}, SLOW_LINK_MS), loaded]);
      if (!image.naturalWidth) throw new Error("The picture could not be loaded.");
      Object.assign(this, { clip, shownAt: performance.now() });
      this.draw(image);
    } catch (error) {
      this.problem = error.message;
      this.node.replaceChildren(element("div", "plot message", element("p", "", this.problem), button("", "Try again", () => this.load())));
    }
    change();
  }

  across = (time_s) => (time_s - this.clip.from_s) / (this.clip.to_s - this.clip.from_s);
  up = (hz) => Math.log1p(hz / this.clip.knee_hz) / Math.log1p(this.clip.high_hz / this.clip.knee_hz);

  draw(image) {
    const { from_s, to_s, start_s, end_s, high_hz } = this.clip;
    const mark = element("div", "mark");
    Object.assign(mark.style, { left: percent(this.across(start_s)), right: percent(1 - this.across(end_s)) });
    const plot = element("div", "plot", image, mark, this.box, this.head);
    this.listen(plot);

    const tick = (side, share, text) => {
      const node = element("span", "", text);
      node.style[side] = percent(share);
      return node;
    };
    const pitches = element("div", "pitches", tick("bottom", 1, "kHz"));
    let below = -1;
    for (const hz of TICKS_HZ.filter((own) => own < high_hz && this.up(own) < 0.9)) {
      if (this.up(hz) - below > 0.55 / this.ticks) pitches.append(tick("bottom", (below = this.up(hz)), String(hz / 1000)));
    }
    const times = element("div", "times");
    const step_s = [1, 2, 5, 10, 20].find((own) => (to_s - from_s) / own <= this.ticks) ?? 30;
    for (let time_s = Math.ceil(from_s / step_s) * step_s; this.across(time_s) < 0.95; time_s += step_s) {
      times.append(tick("left", this.across(time_s), minutes(time_s)));
    }
    this.node.replaceChildren(pitches, plot, times);
  }

  /** A tap plays from there, and a drag draws the box. */
  listen(plot) {
    const { from_s, to_s, high_hz, knee_hz } = this.clip;
    const at = ({ clientX: x, clientY: y }) => {
      const { left, bottom, width, height } = plot.getBoundingClientRect();
      const [across, up] = [(x - left) / width, (bottom - y) / height].map((share) => Math.min(1, Math.max(0, share)));
      return { x, y, time_s: from_s + across * (to_s - from_s), hz: knee_hz * Math.expm1(up * Math.log1p(high_hz / knee_hz)) };
    };
    let [first, dragged] = [null, false];
    plot.onclick = (event) => dragged || play(this, at(event).time_s - from_s);
    if (!this.onBox) return;
    plot.onpointerdown = (event) => {
      if (event.button) return;
      [first, dragged] = [at(event), false];
      plot.setPointerCapture(event.pointerId);
    };
    plot.onpointerup = plot.onpointercancel = () => (first = null);
    plot.onpointermove = (event) => {
      const last = at(event);
      if (!first || Math.min(Math.abs(last.x - first.x), Math.abs(last.y - first.y)) < DRAG_PX) return;
      const [[start_s, end_s], [low_hz, top_hz]] = ["time_s", "hz"].map((key) => [first[key], last[key]].sort((a, b) => a - b));
      dragged = true;
      this.onBox({ start_s, end_s, low_hz, high_hz: top_hz });
    };
  }

  showBox(part) {
    this.box.hidden = !(this.clip && part?.high_hz);
    if (this.box.hidden) return;
    Object.assign(this.box.style, {
      left: percent(this.across(part.start_s)), right: percent(1 - this.across(part.end_s)),
      bottom: percent(this.up(part.low_hz)), top: percent(1 - this.up(part.high_hz)),
    });
  }

  showPosition(after_s) {
    this.head.hidden = after_s === null;
    if (after_s === null) return;
    this.head.style.left = percent(this.across(this.clip.from_s + after_s));
    this.onPosition(after_s);
  }
}
