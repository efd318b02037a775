// All of the page's state: a copy of the server's, and what the user is looking at. Views render from it.

import { getJson, OfflineError, postJson } from "./api.js";
import { Target } from "./target.js";

const [BUSY_POLL_MILLISECONDS, IDLE_POLL_MILLISECONDS] = [150, 1000];
// Amber, red and green are left to the timeline's states.
const TARGET_COLORS = ["#4cc2ff", "#d68cff", "#3fe0d0", "#ff8fc7", "#8fa2ff", "#c8e86a", "#a8dcff", "#e0c0a0"];

export class Store {
  /** The server's latest state, without its rows. */
  server = { revision: 0 };
  targets = new Map();
  selectedId = null;
  /** "add" or "correct": what a click or a drag on the frame does. */
  mode = "add";
  /** The frame on which the latest target was added. Leaving it ends the mode "add". */
  addedFrameIndex = null;
  /** The requested frame. `image` lags behind it while it loads, and boxes are always those of `image.frameIndex`. */
  frameIndex = 0;
  image = null;
  range = null;
  threshold = 0.8;
  isPlaying = false;
  isWatching = false;
  isCentered = false;
  /** The points of the latest click and its refinements, and a box that is being dragged or saved. */
  prompt = null;
  draft = null;
  isSegmenting = false;
  message = "";
  isOffline = false;
  pendingTaskCount = 0;
  #listeners = [];
  #isRenderScheduled = false;
  #taskQueue = Promise.resolve();
  #refreshQueue = Promise.resolve();
  #pollTimer;

  constructor(video) {
    this.video = video;
    this.frameCount = video.times.length;
  }

  get selectedTarget() {
    return this.targets.get(this.selectedId);
  }

  get runningPass() {
    return this.server.passes.find((pass) => pass.is_running);
  }

  /** A `range` that is a low-confidence segment counts only for its own target, and while the frame is inside it. */
  get selectedRange() {
    const { range, frameIndex } = this;
    if (!range?.targetId) return range;
    const isInside = frameIndex >= range.firstIndex && frameIndex <= range.lastIndex;
    return isInside && range.targetId === this.selectedId ? range : null;
  }

  /** The frames that "accept" and "mark absent" apply to. */
  get activeRange() {
    const frameIndex = this.image?.frameIndex ?? this.frameIndex;
    return this.selectedRange ?? { firstIndex: frameIndex, lastIndex: frameIndex };
  }

  /** Returns the low-confidence segments of all targets, in order of their first frames. */
  listSegments() {
    const segments = [...this.targets.values()].flatMap((target) => target.listSegments(this.threshold));
    return segments.sort((first, second) => first.firstIndex - second.firstIndex);
  }

  subscribe(listener) {
    this.#listeners.push(listener);
  }

  /** Assigns `changes`, and calls the listeners before the next paint. */
  update(changes = {}) {
    Object.assign(this, changes);
    if (this.#isRenderScheduled) return;
    this.#isRenderScheduled = true;
    requestAnimationFrame(() => {
      this.#isRenderScheduled = false;
      for (const listener of this.#listeners) listener();
    });
  }

  reportError(error) {
    this.update(error instanceof OfflineError ? { isOffline: true, isPlaying: false } : { message: error.message });
  }

  /** Runs `task` after the earlier ones, shows its error if any, and then reads the server's state. */
  enqueueTask(task) {
    this.update({ pendingTaskCount: this.pendingTaskCount + 1 });
    this.#taskQueue = this.#taskQueue.then(async () => {
      this.update({ message: "" });
      try {
        await task();
      } catch (error) {
        this.reportError(error);
      }
      await this.refreshState();
      this.update({ pendingTaskCount: this.pendingTaskCount - 1 });
    });
    return this.#taskQueue;
  }

  /** For use inside a task. Resolves to the edited target's id and frame, once the edit is saved and read back. */
  async sendEdit(edit) {
    const change = await postJson("edit", { ...edit, version: this.server.version });
    await this.refreshState();
    return change;
  }

  refreshState() {
    this.#refreshQueue = this.#refreshQueue.then(async () => {
      try {
        this.#applyState(await getJson(`state?since=${this.server.revision}`));
      } catch (error) {
        this.reportError(error);
      }
      const isBusy = !this.isOffline && (this.runningPass || this.server.export?.status === "running");
      clearTimeout(this.#pollTimer);
      this.#pollTimer = setTimeout(() => this.refreshState(), isBusy ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
    });
    return this.#refreshQueue;
  }

  #applyState({ targets: updates, ...server }) {
    const targets = new Map();
    for (const update of updates) {
      const target = this.targets.get(update.id) ?? new Target(update.id, this.frameCount);
      target.applyUpdate(update);
      target.color = TARGET_COLORS[targets.size % TARGET_COLORS.length];
      targets.set(target.id, target);
    }
    if (server.error && server.error !== this.server.error) this.message = server.error;
    if (!targets.has(this.selectedId)) this.selectedId = targets.keys().next().value ?? null;
    if (!targets.size) this.mode = "add";
    this.update({ server, targets, isOffline: false });
  }
}
