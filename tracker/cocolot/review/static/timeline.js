// A lane of confidences for each target, under a ruler of frame numbers.

import { clamp, getElement, getThemeColor, prepareCanvas, renderList, setText, trackDrag } from "./dom.js";

const MIN_VISIBLE_FRAME_COUNT = 20;
const MIN_TICK_SPACING = 70;
const WHEEL_ZOOM_RATE = 0.002;
// Where frames share a pixel, it shows the kind with the highest priority.
const KIND_PRIORITIES = { untracked: 0, manual: 1, confident: 2, accepted: 3, absent: 4, lost: 5, doubtful: 6 };

export class Timeline {
  #store;
  #player;
  #ruler = getElement("ruler");
  /** The visible interval, in frames. */
  #start = 0;
  #length;
  #previousFrameIndex = 0;
  #previousSelectedId = null;
  #renderKeys = new WeakMap();

  constructor(store, player) {
    [this.#store, this.#player, this.#length] = [store, player, store.frameCount];
    const element = getElement("timeline");
    element.addEventListener("pointerdown", (event) => this.#startDrag(event));
    element.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    store.subscribe(() => this.#render());
  }

  #locatePointer(event) {
    const bounds = this.#ruler.getBoundingClientRect();
    return this.#start + (this.#length * (event.clientX - bounds.left)) / bounds.width;
  }

  #project(position) {
    return ((position - this.#start) / this.#length) * this.#ruler.clientWidth;
  }

  #startDrag(downEvent) {
    const store = this.#store;
    if (downEvent.button) return;
    document.activeElement.blur();
    const targetId = downEvent.target.closest(".lane")?.dataset.targetId;
    if (targetId) store.update({ selectedId: Number(targetId) });
    // Scrubbing keeps the mode, as the user may be looking for the frame on which to add a target.
    if (downEvent.target.localName !== "canvas") return store.update(targetId ? { mode: "correct" } : {});
    const findFrame = (event) => {
      const position = clamp(this.#locatePointer(event), this.#start, this.#start + this.#length - 0.01);
      return Math.floor(position);
    };
    const startIndex = findFrame(downEvent);
    const seekPointer = (event) => {
      const frameIndex = findFrame(event);
      if (downEvent.shiftKey) {
        store.update({
          range: { firstIndex: Math.min(startIndex, frameIndex), lastIndex: Math.max(startIndex, frameIndex) },
        });
      }
      this.#player.seekFrame(frameIndex, event !== downEvent);
    };
    seekPointer(downEvent);
    trackDrag(downEvent, seekPointer);
  }

  /** Over the names, the wheel scrolls the lanes as usual. */
  #handleWheel(event) {
    if (event.target.localName !== "canvas") return;
    event.preventDefault();
    const { frameCount } = this.#store;
    const anchor = this.#locatePointer(event);
    const [deltaX, deltaY] = event.shiftKey ? [event.deltaX || event.deltaY, 0] : [event.deltaX, event.deltaY];
    const minLength = Math.min(MIN_VISIBLE_FRAME_COUNT, frameCount);
    const length = clamp(this.#length * Math.exp(deltaY * WHEEL_ZOOM_RATE), minLength, frameCount);
    const start =
      anchor - ((anchor - this.#start) * length) / this.#length + (deltaX / this.#ruler.clientWidth) * length;
    [this.#start, this.#length] = [clamp(start, 0, frameCount - length), length];
    this.#store.update();
  }

  #render() {
    const { frameIndex, frameCount, selectedRange: range, targets, selectedId, threshold, server } = this.#store;
    const isOutside = frameIndex + 1 <= this.#start || frameIndex >= this.#start + this.#length;
    if (isOutside && frameIndex !== this.#previousFrameIndex) {
      this.#start = clamp(frameIndex - this.#length / 2, 0, frameCount - this.#length);
    }
    this.#drawIfChanged(this.#ruler, [], (context) => this.#drawRuler(context));
    renderList(getElement("lanes"), "lane-template", [...targets.values()], (lane, target) => {
      lane.dataset.targetId = target.id;
      lane.classList.toggle("selected", target.id === selectedId);
      lane.style.setProperty("--color", target.color);
      setText(lane.firstElementChild, target.name);
      if (target.id === selectedId && selectedId !== this.#previousSelectedId)
        lane.scrollIntoView({ block: "nearest" });
      const passes = server.passes.filter((pass) => pass.target_id === target.id);
      const key = [target.id, target.revision, target.color, threshold, passes];
      this.#drawIfChanged(lane.lastElementChild, key, (context) => this.#drawLane(context, target, passes));
    });
    [this.#previousFrameIndex, this.#previousSelectedId] = [frameIndex, selectedId];
    getElement("timeline-overlay").style.width = `${this.#ruler.clientWidth}px`;
    getElement("playhead").style.left = `${clampToView(this.#project(frameIndex + 0.5), this.#ruler.clientWidth)}px`;
    getElement("range").hidden = !range;
    if (range) {
      const [left, right] = [this.#project(range.firstIndex), this.#project(range.lastIndex + 1)];
      Object.assign(getElement("range").style, { left: `${left}px`, width: `${right - left}px` });
    }
  }

  #drawIfChanged(canvas, values, draw) {
    const key = JSON.stringify([values, this.#start, this.#length, this.#ruler.clientWidth, devicePixelRatio]);
    if (this.#renderKeys.get(canvas) !== key) draw(prepareCanvas(canvas));
    this.#renderKeys.set(canvas, key);
  }

  #drawRuler(context) {
    const minStep = Math.max((MIN_TICK_SPACING * this.#length) / this.#ruler.clientWidth, 1);
    const magnitude = 10 ** Math.floor(Math.log10(minStep));
    const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= minStep);
    context.fillStyle = getThemeColor("muted");
    for (let index = Math.floor(this.#start / step) * step; index < this.#start + this.#length; index += step) {
      const x = Math.floor(this.#project(index + 0.5));
      context.fillRect(x, 14, 1, 8);
      if (x + 5 + context.measureText(index).width < this.#ruler.clientWidth) context.fillText(index, x + 5, 17);
    }
  }

  #drawLane(context, target, passes) {
    const height = context.canvas.clientHeight;
    const themeKinds = ["doubtful", "lost", "accepted", "absent"];
    const colors = Object.fromEntries(themeKinds.map((kind) => [kind, getThemeColor(kind)]));
    const { columns, manualPositions } = this.#summarizeFrames(target);
    for (const { left, right, kind, confidence } of columns) {
      const isVisible = kind !== "lost" && kind !== "absent";
      const barHeight = isVisible ? Math.max(clamp(confidence, 0, 1) * (height - 3), 5) : 7;
      context.fillStyle = colors[kind] ?? `${target.color}a0`;
      context.fillRect(left, height - barHeight, right - left, barHeight);
    }
    for (const pass of passes) {
      const [first, last] = [pass.frame_index + pass.direction, pass.limit_index].sort((a, b) => a - b);
      const [left, right] = [first, last + 1].map((index) => clamp(this.#project(index), 0, this.#ruler.clientWidth));
      drawHatching(context, left, right, height);
    }
    Object.assign(context, { fillStyle: "white", strokeStyle: "black" });
    for (const x of manualPositions) {
      const diamond = new Path2D(`M${x} ${height / 2 - 6}l6 6-6 6-6-6z`);
      context.fill(diamond);
      context.stroke(diamond);
    }
  }

  /** Returns a column for each frame or pixel, whichever is wider, and the x of each manual box. */
  #summarizeFrames(target) {
    const width = this.#ruler.clientWidth;
    const projectFrame = (index) => Math.floor(((index - this.#start) / this.#length) * width);
    const [columns, manualPositions] = [[], new Set()];
    const stopIndex = Math.min(Math.ceil(this.#start + this.#length), target.lastIndex + 1);
    for (let index = Math.max(Math.floor(this.#start), target.firstIndex); index < stopIndex; index++) {
      const kind = target.getKind(index, this.#store.threshold);
      if (kind === "untracked") continue;
      if (kind === "manual") manualPositions.add(projectFrame(index + 0.5));
      const [left, confidence] = [projectFrame(index), target.getConfidence(index)];
      const column = columns.at(-1);
      if (column?.left !== left) columns.push({ left, right: left + 1, kind, confidence });
      else if (KIND_PRIORITIES[kind] > KIND_PRIORITIES[column.kind]) Object.assign(column, { kind, confidence });
      else if (kind === column.kind) column.confidence = Math.min(column.confidence, confidence);
      columns.at(-1).right = Math.max(projectFrame(index + 1), left + 1);
    }
    return { columns, manualPositions };
  }
}

/** Keeps the playhead whole on the first and the last pixel. */
function clampToView(x, width) {
  return x >= 0 && x <= width ? clamp(x, 1, width - 1) : x;
}

function drawHatching(context, left, right, height) {
  context.save();
  context.beginPath();
  context.rect(left, 0, right - left, height);
  context.clip();
  context.fillStyle = "#0e1116a0";
  context.fill();
  context.beginPath();
  for (let x = Math.floor(left / 8) * 8 - 4 * 8; x < right; x += 8) {
    context.moveTo(x, height);
    context.lineTo(x + height, 0);
  }
  context.strokeStyle = "#9ca7b870";
  context.stroke();
  context.restore();
}
