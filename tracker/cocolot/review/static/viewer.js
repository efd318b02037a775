// Draws the frame and its boxes, at a zoom and an offset.

import { clamp, getElement, getThemeColor, prepareCanvas } from "./dom.js";

// The most CSS pixels for one pixel of the frame.
const MAX_SCALE = 40;
const TARGET_VIEW_FRACTION = 0.3;
const MAX_PREVIEW_MAGNIFICATION = 2.5;
const [HANDLE_SIZE, LABEL_HEIGHT] = [7, 18];

export class Viewer {
  canvas = getElement("viewer");
  #store;
  /** 1 fits the whole frame. `#center` is the point of the frame that is in the middle of the canvas. */
  #zoom = 1;
  #center = [0, 0];
  #renderKey = "";

  constructor(store) {
    this.#store = store;
    store.subscribe(() => this.#render());
    new ResizeObserver(() => store.update()).observe(this.canvas);
  }

  get scale() {
    const { width, height } = this.#store.video;
    return this.#zoom * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
  }

  needsDetail() {
    const { width, preview_size: previewSize } = this.#store.video;
    return Boolean(previewSize) && this.scale * width > MAX_PREVIEW_MAGNIFICATION * previewSize[0];
  }

  /** Returns the point of the frame under a pointer event. */
  locatePointer(event) {
    const bounds = this.canvas.getBoundingClientRect();
    const [left, top] = this.#project([0, 0]);
    return [(event.clientX - bounds.left - left) / this.scale, (event.clientY - bounds.top - top) / this.scale];
  }

  /** The frame's point `anchor` stays where it is on the screen. */
  zoomBy(factor, anchor = this.#center) {
    const zoom = clamp(this.#zoom * factor, 1, Math.max((this.#zoom * MAX_SCALE) / this.scale, 1));
    this.#center = anchor.map((value, axis) => value + ((this.#center[axis] - value) * this.#zoom) / zoom);
    this.#zoom = zoom;
    this.#store.update();
  }

  panBy(deltaX, deltaY) {
    this.#center = [this.#center[0] - deltaX / this.scale, this.#center[1] - deltaY / this.scale];
    this.#store.update({ isCentered: false });
  }

  fitFrame() {
    this.#zoom = 1;
    this.#store.update({ isCentered: false });
  }

  /** Zooms in on `box`, and keeps the selected target in the middle on each new frame. */
  zoomToBox([, , width, height]) {
    const scale = TARGET_VIEW_FRACTION * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
    this.zoomBy(scale / this.scale);
    this.#store.update({ isCentered: true });
  }

  #project([x, y]) {
    const { scale, canvas } = this;
    return [
      (x - this.#center[0]) * scale + canvas.clientWidth / 2,
      (y - this.#center[1]) * scale + canvas.clientHeight / 2,
    ];
  }

  #updateCenter() {
    const { video, image, isCentered, selectedTarget, draft } = this.#store;
    const box = isCentered && !draft && selectedTarget?.getBox(image.frameIndex);
    if (box) this.#center = [box[0] + box[2] / 2, box[1] + box[3] / 2];
    const canvasSize = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.#center = [video.width, video.height].map((size, axis) => {
      const margin = Math.min(canvasSize[axis] / this.scale, size) / 2;
      return clamp(this.#center[axis], margin, size - margin);
    });
  }

  #render() {
    const { canvas } = this;
    const { video, image, prompt } = this.#store;
    if (!image) return;
    this.#updateCenter();
    const shapes = this.#listShapes(image.frameIndex);
    const points = prompt?.frameIndex === image.frameIndex ? prompt : null;
    const view = [this.#zoom, this.#center, canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
    const renderKey = JSON.stringify([image.frameIndex, image.isPreview, shapes, points, view]);
    if (renderKey === this.#renderKey) return;
    this.#renderKey = renderKey;
    const context = prepareCanvas(canvas);
    context.imageSmoothingEnabled = image.isPreview || this.scale < 8;
    context.drawImage(image.bitmap, ...this.#project([0, 0]), video.width * this.scale, video.height * this.scale);
    for (const shape of shapes) this.#drawShape(context, shape);
    for (const point of points?.points ?? []) this.#drawPoint(context, point, getThemeColor("accepted"));
    for (const point of points?.negativePoints ?? []) this.#drawPoint(context, point, getThemeColor("lost"));
    Object.assign(canvas.dataset, { frameIndex: image.frameIndex, isPreview: image.isPreview, zoom: this.#zoom });
  }

  /** The selected target is last, so that it is drawn on top. */
  #listShapes(frameIndex) {
    const { targets, selectedId, threshold } = this.#store;
    const draft = this.#store.draft?.frameIndex === frameIndex ? this.#store.draft : null;
    const shapes = [];
    for (const target of targets.values()) {
      const isDraft = draft?.targetId === target.id;
      const box = isDraft ? draft.box : target.getBox(frameIndex);
      const isDoubtful = !isDraft && target.getKind(frameIndex, threshold) === "doubtful";
      const label = isDoubtful ? `${target.name}  ${target.getConfidence(frameIndex).toFixed(2)}` : target.name;
      if (box) shapes.push({ box, label, color: target.color, isDoubtful, isSelected: target.id === selectedId });
    }
    shapes.sort((first, second) => first.isSelected - second.isSelected);
    return draft?.targetId === null ? [...shapes, { box: draft.box, color: "white" }] : shapes;
  }

  #drawShape(context, { box, label, color, isDoubtful, isSelected }) {
    const [x, y] = this.#project(box);
    const [width, height] = [box[2] * this.scale, box[3] * this.scale];
    if (x + width < 0 || y + height < 0 || x > this.canvas.clientWidth || y > this.canvas.clientHeight) return;
    context.lineWidth = 4;
    context.strokeStyle = "#0007";
    context.strokeRect(x, y, width, height);
    context.lineWidth = 2;
    context.strokeStyle = color;
    context.setLineDash(isDoubtful ? [6, 4] : []);
    context.strokeRect(x, y, width, height);
    context.setLineDash([]);
    if (label) {
      const labelY = y >= LABEL_HEIGHT + 5 ? y - LABEL_HEIGHT - 5 : Math.max(y, 0) + 5;
      const labelWidth = context.measureText(label).width + 10;
      const labelX = clamp(x - 1, 0, this.canvas.clientWidth - labelWidth);
      context.fillStyle = isDoubtful ? getThemeColor("doubtful") : color;
      context.fillRect(labelX, labelY, labelWidth, LABEL_HEIGHT);
      context.fillStyle = "black";
      context.fillText(label, labelX + 5, labelY + 13);
    }
    if (!isSelected || Math.min(width, height) < 2 * HANDLE_SIZE) return;
    context.fillStyle = "white";
    for (const cornerX of [x, x + width]) {
      for (const cornerY of [y, y + height]) {
        context.fillRect(cornerX - HANDLE_SIZE / 2, cornerY - HANDLE_SIZE / 2, HANDLE_SIZE, HANDLE_SIZE);
      }
    }
  }

  #drawPoint(context, point, color) {
    context.beginPath();
    context.arc(...this.#project(point), 4, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: color, strokeStyle: "white", lineWidth: 1.5 });
    context.fill();
    context.stroke();
  }
}
