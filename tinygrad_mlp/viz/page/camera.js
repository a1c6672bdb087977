"use strict";

// Pans and zooms an SVG picture. x and y are the picture's point at the middle of the frame.
class Camera {
  static READABLE = 0.9; // pixels per point
  static CLOSEST = 8;

  constructor(frame) {
    this.frame = frame;
    this.svg = frame.querySelector("svg");
    const { x, y, width, height } = this.svg.viewBox.baseVal;
    this.whole = { x, y, width, height };
    this.dragged = false;
    this.fit();
    if (this.scale < 0.7 * Camera.READABLE) this.zoom(Camera.READABLE / this.scale);

    new ResizeObserver(() => this.apply()).observe(frame);
    frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.onPress(event));
    window.addEventListener("pointermove", (event) => this.onMove(event));
    window.addEventListener("pointerup", () => (this.grip = null));
    window.addEventListener("pointercancel", () => (this.grip = null));
  }

  get width() {
    return this.frame.clientWidth / this.scale;
  }

  get height() {
    return this.frame.clientHeight / this.scale;
  }

  scaleToHold(box) {
    const { clientWidth, clientHeight } = this.frame;
    return Math.min(clientWidth / box.width, clientHeight / box.height) || 1;
  }

  apply() {
    const corner = `${this.x - this.width / 2} ${this.y - this.height / 2}`;
    this.svg.setAttribute("viewBox", `${corner} ${this.width} ${this.height}`);
  }

  fit() {
    this.x = this.whole.x + this.whole.width / 2;
    this.y = this.whole.y + this.whole.height / 2;
    this.scale = Math.min(0.97 * this.scaleToHold(this.whole), 1.6);
    this.apply();
  }

  // The point `around` stays where it is on the screen.
  zoom(factor, around = { x: this.x, y: this.y }) {
    const farthest = Math.min(this.scaleToHold(this.whole), 1) / 2;
    const scale = Math.min(Math.max(this.scale * factor, farthest), Camera.CLOSEST);
    this.x = around.x + ((this.x - around.x) * this.scale) / scale;
    this.y = around.y + ((this.y - around.y) * this.scale) / scale;
    this.scale = scale;
    this.apply();
  }

  // Moves only if some of the box is out of sight.
  reveal(box) {
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
    this.scale = Math.min(this.scale, this.scaleToHold(box));
    if (2 * Math.abs(x - this.x) + box.width > this.width) this.x = x;
    if (2 * Math.abs(y - this.y) + box.height > this.height) this.y = y;
    this.apply();
  }

  pointAt(screenX, screenY) {
    return new DOMPoint(screenX, screenY).matrixTransform(this.svg.getScreenCTM().inverse());
  }

  boxAround(element, margin) {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const [from, to] = [this.pointAt(left, top), this.pointAt(right, bottom)];
    return {
      x: from.x - margin,
      y: from.y - margin,
      width: to.x - from.x + 2 * margin,
      height: to.y - from.y + 2 * margin,
    };
  }

  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels / 400), this.pointAt(event.clientX, event.clientY));
  }

  onPress(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    this.grip = { screenX: event.clientX, screenY: event.clientY, x: this.x, y: this.y };
    this.dragged = false;
  }

  onMove(event) {
    if (!this.grip || !event.isPrimary) return;
    const [right, down] = [event.clientX - this.grip.screenX, event.clientY - this.grip.screenY];
    this.dragged ||= Math.hypot(right, down) > 4;
    this.x = this.grip.x - right / this.scale;
    this.y = this.grip.y - down / this.scale;
    this.apply();
  }
}
