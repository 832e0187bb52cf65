// Which part of the world a map shows, and moving it by finger, mouse and keys. North is always up (Mercator).

const EARTH_KM = 6371;
const [LEAST_SPAN_KM, DRAG_PX] = [2, 6];
const [LEAST_PX_A_KM, MOST_PX_A_KM] = [0.005, 3000];
const radians = (degrees) => (degrees * Math.PI) / 180;
const northing = (latitude) => Math.asinh(Math.tan(radians(Math.max(-85, Math.min(85, latitude)))));

export class Viewport {
  /** Positions are counted from here, so that a park may lie across the date line, and the numbers stay small. */
  origin = null;
  centre = [0, 0];
  scale = 1;
  size = [0, 0];
  /** Until the user moves it, it shows all that it is given. */
  isMoved = false;
  wasDragged = false;
  #pointers = new Map();

  constructor(node, onMove) {
    Object.assign(this, { node, onMove });
    node.onpointerdown = (event) => {
      this.#pointers.set(event.pointerId, { from: this.#at(event), at: this.#at(event) });
      this.wasDragged = false;
    };
    node.onpointermove = (event) => this.#drag(event);
    node.onpointerup = node.onpointercancel = node.onpointerleave = (event) => this.#pointers.delete(event.pointerId);
    node.ondblclick = (event) => this.zoom(2, this.#at(event));
    node.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !node.contains(document.activeElement)) return; // it scrolls the page until the map is clicked
      event.preventDefault();
      this.zoom(2 ** Math.max(-0.5, Math.min(0.5, -event.deltaY / 200)), this.#at(event));
    }, { passive: false });
    node.onkeydown = (event) => {
      const by = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
      if (!by) return;
      event.preventDefault();
      this.pan(by);
    };
  }

  flat([latitude, longitude]) {
    const east = ((((longitude - this.origin[1] + 180) % 360) + 360) % 360) - 180;
    return [EARTH_KM * radians(east), EARTH_KM * (northing(this.origin[0]) - northing(latitude))];
  }

  onScreen(position) {
    return this.flat(position).map((value, axis) => (value - this.centre[axis]) * this.scale + this.size[axis] / 2);
  }

  /** At the middle of what is shown. */
  get kmAPixel() {
    return 1 / Math.cosh(northing(this.origin[0]) - this.centre[1] / EARTH_KM) / this.scale;
  }

  /** So that they fill this share of its width or height. */
  fit(positions, share) {
    const points = positions.map((position) => this.flat(position));
    const ends = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => points.reduce((end, point) => pick(end, point[axis]), points[0][axis])));
    this.centre = ends.map(([low, high]) => (low + high) / 2);
    const room = this.size.map((length) => length * share);
    this.scale = Math.min(...ends.map(([low, high], axis) => room[axis] / Math.max(high - low, LEAST_SPAN_KM)));
  }

  pan(by) {
    this.centre = this.centre.map((value, axis) => value - by[axis] / this.scale);
    this.isMoved = true;
    this.onMove();
  }

  zoom(factor, at = this.size.map((length) => length / 2)) {
    const old = this.scale;
    this.scale = Math.min(Math.max(old * factor, LEAST_PX_A_KM), MOST_PX_A_KM);
    this.pan(at.map((value, axis) => (value - this.size[axis] / 2) * (1 - this.scale / old)));
  }

  #at({ clientX, clientY }) {
    const { left, top } = this.node.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #drag(event) {
    const [own, at] = [this.#pointers.get(event.pointerId), this.#at(event)];
    const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    if (!own || !(this.wasDragged ||= apart(at, own.from) > DRAG_PX)) return;
    this.node.setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== own);
    if (other) this.zoom(apart(at, other.at) / Math.max(apart(own.at, other.at), 1), other.at);
    else this.pan(at.map((value, axis) => value - own.at[axis]));
    own.at = at;
  }
}
