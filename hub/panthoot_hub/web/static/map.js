// A map, drawn from the park's own shapes. It asks no tile server, which would learn where the stations are.
import { button, drawing, element, keepChildren, set, write } from "./page.js";
import { Viewport } from "./viewport.js";

const SYMBOLS = {
  dot: "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0", cross: "M-7-4l3-3 4 4 4-4 3 3-4 4 4 4-3 3-4-4-4 4-3-3 4-4z", square: "M-6-6h12v12h-12z",
};
const SYMBOL_OF = { deaf: "cross", late: "square", offline: "square" };
const [MOST_NAMES, MOST_MARKS, MARKS_AT_ONE_PLACE, CROWD] = [80, 8, 2, 150];
/** In pixels: the radius about a station that heard a threat, and the height of a name. */
const [RING, NAME] = [20, 16];
const isUrgent = (mark) => ["open", "taken"].includes(mark.kind);
const ruler = document.createElement("canvas").getContext("2d");
const widthOf = (text) => Object.assign(ruler, { font: "600 13px system-ui, sans-serif" }).measureText(text).width;

export class ParkMap {
  #content = { shapes: null, stations: [], marks: [] };
  #signature = "";
  #corners = [];
  /** The boxes on the screen that already hold a word or a control. */
  #taken = [];

  /** Without `onMark` and `onStation`, those cannot be pressed. */
  constructor(parent, { onMark, onStation } = {}) {
    Object.assign(this, { parent, onMark, onStation });
    this.layers = Object.fromEntries(["land", "links", "stations", "names", "marks"].map((name) => [name, drawing("g", { class: name })]));
    const picture = drawing("svg", { tabindex: 0, role: "group", "aria-label": "Map. The arrow keys move it." }, ...Object.values(this.layers));
    this.view = new Viewport(picture, () => this.#draw());
    this.scaleBar = element("span", "scale");
    const controls = [["+", "Zoom in", () => this.view.zoom(2)], ["−", "Zoom out", () => this.view.zoom(0.5)], ["All", "Show all", () => this.reset()]];
    const buttons = controls.map(([text, label, action]) => Object.assign(set(button("", text), { "aria-label": label }), { onclick: action }));
    parent.append(picture, element("div", "controls", ...buttons), set(element("span", "north", "N"), { role: "img", "aria-label": "North is up" }), this.scaleBar);
    new ResizeObserver(() => this.#draw()).observe(parent);
  }

  /** With `around`, it shows those positions and not the whole park. */
  show(content) {
    const [old, signature] = [this.#content, JSON.stringify([content.marks, content.around])];
    if (old.shapes === content.shapes && old.stations === content.stations && signature === this.#signature) return;
    [this.#content, this.#signature] = [content, signature];
    this.#draw();
  }

  reset() {
    this.view.isMoved = false;
    this.#draw();
  }

  #draw() {
    const [{ shapes, stations, marks, around }, { view }] = [this.#content, this];
    const positions = around ?? [...stations.map((own) => own.position), ...marks.flatMap((mark) => mark.positions)];
    view.size = [this.parent.clientWidth, this.parent.clientHeight];
    view.origin ??= positions[0] ?? shapes?.[0]?.parts[0][0];
    if (!view.origin || !view.size[0]) return;
    if (this.layers.land.shapes !== shapes) this.#drawLand(shapes);
    const all = around ?? [...positions, ...this.#corners];
    if (!view.isMoved && all.length) view.fit(all, around ? 0.5 : this.#corners.length ? 0.92 : 0.7);
    const [x, y] = view.onScreen(view.origin);
    set(this.layers.land, { transform: `translate(${x} ${y}) scale(${view.scale})` });
    const [width, height] = view.size;
    this.#taken = [[width - 56, 0, 56, 144], [0, 0, 40, 52], [0, height - 34, 130, 34]];
    this.#drawStations(stations);
    this.#drawWords(stations, marks.filter((mark) => mark.positions.length), shapes ?? []);
    this.#drawScale();
  }

  #drawLand(shapes) {
    const line = (part) => `M${part.map((position) => this.view.flat(position).map((value) => value.toFixed(3))).join("L")}`;
    const paths = [...(shapes ?? [])].sort((one, other) => (other.form === "area") - (one.form === "area")).map(({ form, kind, parts }) =>
      drawing("path", { class: `${form} ${kind}`, d: parts.map((part) => line(part) + { point: "h0", line: "", area: "Z" }[form]).join("") }));
    Object.assign(this.layers.land, { shapes }).replaceChildren(...paths);
    // Rivers and roads run on far beyond a park, so its boundary is what must be in sight.
    const boundary = (shapes ?? []).filter(({ kind }) => kind === "boundary");
    const all = (boundary.length ? boundary : (shapes ?? [])).flatMap(({ parts }) => parts.flat()).map((own) => [own, this.view.flat(own)]);
    const furthest = (axis, sign) => all.reduce((best, own) => (sign * own[1][axis] > sign * best[1][axis] ? own : best))[0];
    this.#corners = all.length ? [furthest(0, 1), furthest(0, -1), furthest(1, 1), furthest(1, -1)] : [];
  }

  #drawStations(stations) {
    const inSight = stations.filter((own) => this.#isInSight(this.view.onScreen(own.position)));
    const byName = new Map([...inSight].reverse().map((own) => [own.name, own])); // the faulty ones are drawn last, on top
    const make = (name) => this.#pressable(drawing("g", {}, drawing("title"), drawing("circle", { r: 16 }), drawing("path")), this.onStation && (() => this.#press(name)), false);
    for (const node of keepChildren(this.layers.stations, [...byName.keys()], make)) {
      const { text, position, state, isChosen } = byName.get(node.key);
      const [x, y] = this.view.onScreen(position);
      set(node, { class: `${state} ${isChosen ? "chosen" : ""}`, transform: `translate(${x} ${y}) scale(${inSight.length > CROWD ? 0.5 : 1})` });
      set(node.lastChild, { d: SYMBOLS[SYMBOL_OF[state] ?? "dot"] });
      write(node.firstChild, `${text}: ${state}`);
      if (inSight.length <= CROWD) this.#taken.push([x - 7, y - 7, 14, 14]);
    }
  }

  /** A station inside the ring of a threat stands for that threat. */
  #press(name) {
    const { stations, marks } = this.#content;
    const position = String(stations.find((own) => own.name === name).position);
    const threat = marks.find((mark) => isUrgent(mark) && mark.positions.map(String).includes(position));
    threat ? this.onMark(threat) : this.onStation(name);
  }

  /** Open threats get their words first, then stations, then other alerts, then rivers and trails, while there is room. */
  #drawWords(stations, marks, shapes) {
    const [threats, boxes, counts, names] = [marks.filter(isUrgent), new Map(), {}, []];
    const ringed = new Set(threats.flatMap((mark) => mark.positions.map(String)));
    const boxFor = (position, width, height, goesUp) => {
      const [[x, y], gap] = [this.view.onScreen(position), ringed.has(String(position)) ? RING + 2 : 10];
      if (!this.#isInSight([x, y])) return undefined;
      const left = Math.max(2, Math.min(x - width / 2, this.view.size[0] - width - 2));
      const [above, below] = [(further) => [left, y - gap - height - further], (further) => [left, y + gap + further]];
      const [first, last] = goesUp ? [above, below] : [below, above];
      const corners = [first(0), [x + gap, y - height / 2], [x - gap - width, y - height / 2], last(0), ...(height > NAME ? [20, 34].flatMap((by) => [first(by), last(by)]) : [])];
      return corners.map((corner) => [...corner, width, height]).find((box) => this.#claim(box));
    };
    const placeMark = (mark) => {
      const [lead] = mark.positions;
      for (const position of mark.positions) counts[position] = (counts[position] ?? 0) + 1;
      const isWanted = boxes.size < MOST_MARKS && (isUrgent(mark) || counts[lead] <= MARKS_AT_ONE_PLACE);
      const box = isWanted && boxFor(lead, widthOf(mark.text) + 18, isUrgent(mark) ? 30 : 24, mark.positions.every((own) => own[0] <= lead[0]));
      if (box) boxes.set(mark.key, [mark, box]);
    };
    const placeName = (text, position, kind) => {
      const box = names.length < MOST_NAMES && boxFor(position, widthOf(text) + 6, NAME, false);
      if (box) names.push(drawing("text", { class: kind, x: box[0] + box[2] / 2, y: box[1] + NAME / 2 }, text));
    };

    if (threats.length <= MOST_MARKS) {
      for (const [x, y] of threats.flatMap((mark) => mark.positions.map((own) => this.view.onScreen(own)))) this.#taken.push([x - 16, y - 16, 32, 32]);
    }
    threats.forEach(placeMark);
    if (this.layers.stations.children.length <= CROWD) for (const own of stations) placeName(own.text, own.position, "station");
    marks.filter((mark) => !isUrgent(mark)).forEach(placeMark);
    const named = new Map(shapes.filter((own) => own.name && own.kind !== "boundary").map((own) => [own.name, own]));
    for (const [text, { kind, parts: [part] }] of named) placeName(text, part[Math.floor(part.length / 3)], kind);
    this.layers.names.replaceChildren(...names);
    this.#drawMarks(marks.filter((mark) => isUrgent(mark) || boxes.has(mark.key)).reverse(), boxes);
  }

  /** A ring about each station that heard it, and a line to each. Nothing is drawn where the sound might have been. */
  #drawMarks(marks, boxes) {
    this.layers.links.replaceChildren(...marks.map((mark) => {
      const [[lead, ...others], box] = [mark.positions.map((own) => this.view.onScreen(own)), boxes.get(mark.key)?.[1]];
      const ends = box ? [...others, [box[0] + box[2] / 2, box[1] + box[3] / 2]] : others;
      const rings = [lead, ...others].map(([cx, cy]) => drawing("circle", { cx, cy, r: isUrgent(mark) ? RING : 11 }));
      return drawing("g", { class: mark.kind }, drawing("path", { d: ends.map((end) => `M${lead}L${end}`).join("") }), ...rings);
    }));
    const make = () => drawing("g", {}, drawing("rect", { rx: 6 }), drawing("text"));
    for (const node of keepChildren(this.layers.marks, [...boxes.keys()], make)) {
      const [mark, [x, y, width, height]] = boxes.get(node.key);
      this.#pressable(set(node, { class: mark.kind }), this.onMark && (() => this.onMark(mark)), true);
      set(node.firstChild, { x, y, width, height });
      write(set(node.lastChild, { x: x + width / 2, y: y + height / 2 }), mark.text);
    }
  }

  #drawScale() {
    const most = 110 * this.view.kmAPixel;
    const km = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(most))).find((own) => own <= most);
    this.scaleBar.style.width = `${km / this.view.kmAPixel}px`;
    write(this.scaleBar, km < 1 ? `${Math.round(km * 1000)} m` : `${km} km`);
  }

  #isInSight(point) {
    return point.every((value, axis) => value > -10 && value < this.view.size[axis] + 10);
  }

  #claim(box) {
    const [x, y, width, height] = box;
    const isInside = x >= 0 && y >= 0 && x + width <= this.view.size[0] && y + height <= this.view.size[1];
    const isFree = isInside && !this.#taken.some(([left, top, wide, high]) => x < left + wide && left < x + width && y < top + high && top < y + height);
    return isFree && this.#taken.push(box);
  }

  /** Stations are left out of the keyboard's round, as there may be a thousand. The filter Station does the same. */
  #pressable(node, action, takesFocus) {
    if (!action) return node;
    node.onclick = ({ detail }) => detail < 2 && !this.view.wasDragged && action();
    node.onkeydown = (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      action();
    };
    return set(node, { role: "button", ...(takesFocus && { tabindex: 0 }) });
  }
}
