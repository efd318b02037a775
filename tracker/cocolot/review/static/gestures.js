// The pointer on the frame: selecting, drawing, moving and resizing boxes, clicking on objects, zooming and panning.

import { clamp, trackDrag } from "./dom.js";

// In CSS pixels.
const [EDGE_TOLERANCE, MIN_DRAG_DISTANCE] = [6, 4];
const WHEEL_ZOOM_RATE = 0.002;

export class Gestures {
  #store;
  #viewer;
  #player;
  #actions;

  constructor(store, viewer, player, actions) {
    [this.#store, this.#viewer, this.#player, this.#actions] = [store, viewer, player, actions];
    const { canvas } = viewer;
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => (event.button ? this.#startPan(event) : this.#startEdit(event)));
    canvas.addEventListener("pointermove", (event) => {
      if (!event.buttons) canvas.style.cursor = getCursorName(this.#findHandle(viewer.locatePointer(event)));
    });
    const zoomAtPointer = (event) => {
      event.preventDefault();
      viewer.zoomBy(Math.exp(-event.deltaY * WHEEL_ZOOM_RATE * (event.ctrlKey ? 5 : 1)), viewer.locatePointer(event));
    };
    canvas.addEventListener("wheel", zoomAtPointer, { passive: false });
  }

  #startPan(downEvent) {
    let previous = downEvent;
    trackDrag(downEvent, (event) => {
      this.#viewer.panBy(event.clientX - previous.clientX, event.clientY - previous.clientY);
      previous = event;
    });
  }

  #startEdit(downEvent) {
    const store = this.#store;
    if (!store.image) return;
    // Commits a name that is being typed, before the selection can change.
    document.activeElement.blur();
    this.#player.pause();
    const { frameIndex } = store.image;
    const start = this.#viewer.locatePointer(downEvent);
    const handle = this.#findHandle(start);
    const targetId = handle || store.mode === "correct" ? store.selectedId : null;
    let draft = null;
    const updateDraft = (event) => {
      const distance = Math.hypot(event.clientX - downEvent.clientX, event.clientY - downEvent.clientY);
      if (!draft && distance < MIN_DRAG_DISTANCE) return;
      // Escape has cancelled the drag.
      if (draft && !store.draft) return;
      const point = this.#viewer.locatePointer(event);
      const corners = handle ? moveEdges(handle, start, point) : [...start, ...point];
      draft = { targetId, frameIndex, box: convertToBox(corners, store.video) };
      store.update({ draft });
    };
    trackDrag(downEvent, updateDraft, (isReleased) => {
      if (isReleased && !draft) this.#handleClick(downEvent, start, frameIndex);
      else if (isReleased && store.draft && Math.min(draft.box[2], draft.box[3]) >= 1) this.#actions.saveBox(draft);
      else store.update({ draft: null });
    });
  }

  #handleClick(event, point, frameIndex) {
    const store = this.#store;
    if (!containsPoint([0, 0, store.video.width, store.video.height], point)) return;
    if (event.shiftKey || event.altKey) return this.#actions.refinePrompt(frameIndex, point, !event.altKey);
    const [clickedTarget] = [...store.targets.values()]
      .filter((target) => containsPoint(target.getBox(frameIndex), point))
      .sort((first, second) => getArea(first.getBox(frameIndex)) - getArea(second.getBox(frameIndex)));
    if (store.mode === "add") this.#actions.segmentPoint(null, frameIndex, point);
    else if (clickedTarget) store.update({ selectedId: clickedTarget.id });
    else this.#actions.segmentPoint(store.selectedId, frameIndex, point);
  }

  /** Returns the selected box and which of its left, top, right and bottom edges a drag from `point` moves. */
  #findHandle(point) {
    const { selectedTarget, image, mode, addedFrameIndex } = this.#store;
    const box = image && selectedTarget?.getBox(image.frameIndex);
    if (!box || (mode === "add" && addedFrameIndex === null)) return null;
    const tolerance = EDGE_TOLERANCE / this.#viewer.scale;
    const corners = [box[0], box[1], box[0] + box[2], box[1] + box[3]];
    // Each edge's distance from the point, positive inside the box.
    const distances = corners.map((value, edge) => (point[edge % 2] - value) * (edge < 2 ? 1 : -1));
    if (distances.some((distance) => distance < -tolerance)) return null;
    const edges = distances.map((distance, edge) => distance < Math.min(tolerance, box[2 + (edge % 2)] / 4));
    return { corners, edges: edges.includes(true) ? edges : [true, true, true, true] };
  }
}

function moveEdges({ corners, edges }, start, point) {
  return corners.map((value, edge) => value + (edges[edge] ? point[edge % 2] - start[edge % 2] : 0));
}

function convertToBox(corners, { width, height }) {
  const [x1, y1, x2, y2] = corners.map((value, edge) => clamp(value, 0, edge % 2 ? height : width));
  const box = [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
  return box.map((value) => Math.round(value * 100) / 100);
}

function getCursorName(handle) {
  if (!handle) return "crosshair";
  const [left, top, right, bottom] = handle.edges;
  if (left && right) return "move";
  return `${top ? "n" : ""}${bottom ? "s" : ""}${left ? "w" : ""}${right ? "e" : ""}-resize`;
}

function containsPoint(box, [x, y]) {
  return box !== null && x >= box[0] && x < box[0] + box[2] && y >= box[1] && y < box[1] + box[3];
}

function getArea(box) {
  return box[2] * box[3];
}
