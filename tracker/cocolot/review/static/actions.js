// What buttons, keys and gestures do. An element's `data-action` names a method.

import { postJson } from "./api.js";
import { getElement } from "./dom.js";

export class Actions {
  #store;
  #player;
  #viewer;

  constructor(store, player, viewer) {
    [this.#store, this.#player, this.#viewer] = [store, player, viewer];
  }

  togglePlayback() {
    this.#player.togglePlayback();
  }

  stepForward(event) {
    this.#player.stepFrames(event.shiftKey ? 10 : 1, event.repeat);
  }

  stepBackward(event) {
    this.#player.stepFrames(event.shiftKey ? -10 : -1, event.repeat);
  }

  seekStart() {
    this.#player.seekFrame(0);
  }

  seekEnd() {
    this.#player.seekFrame(this.#store.frameCount - 1);
  }

  toggleWatching() {
    this.#store.update({ isWatching: !this.#store.isWatching, isPlaying: false });
  }

  /** Goes to the next segment in `direction`, in order of frame and then of target, wrapping around at the end. */
  seekSegment(direction) {
    const { frameIndex, selectedId, range } = this.#store;
    const segments = direction > 0 ? this.#store.listSegments() : this.#store.listSegments().reverse();
    const isOnSegment = range?.targetId === selectedId && range.firstIndex === frameIndex;
    const isAhead = ({ firstIndex, targetId }) =>
      direction * (firstIndex - frameIndex || (isOnSegment ? targetId - selectedId : 1)) > 0;
    const segment = segments.find(isAhead) ?? segments[0];
    if (!segment) return;
    this.#store.update({ selectedId: segment.targetId, mode: "correct", range: { ...segment } });
    this.#player.seekFrame(segment.firstIndex);
  }

  seekNextSegment() {
    this.seekSegment(1);
  }

  seekPreviousSegment() {
    this.seekSegment(-1);
  }

  setRangeStart() {
    const { frameIndex, activeRange } = this.#store;
    this.#store.update({ range: { firstIndex: frameIndex, lastIndex: Math.max(activeRange.lastIndex, frameIndex) } });
  }

  setRangeEnd() {
    const { frameIndex, range } = this.#store;
    const firstIndex = Math.min(range?.firstIndex ?? frameIndex, frameIndex);
    this.#store.update({ range: { firstIndex, lastIndex: frameIndex } });
  }

  cancelSelection() {
    this.#store.update({ range: null, draft: null, message: "" });
  }

  dismissMessage() {
    this.#store.update({ message: "" });
  }

  selectAdjacentTarget(event) {
    const ids = [...this.#store.targets.keys()];
    const position = ids.indexOf(this.#store.selectedId) + (event.key === "ArrowUp" ? -1 : 1);
    if (ids.length) this.#store.update({ selectedId: ids.at(position % ids.length), mode: "correct" });
  }

  setAddMode() {
    this.#store.update({ mode: "add", addedFrameIndex: null });
  }

  setCorrectMode() {
    if (this.#store.selectedTarget) this.#store.update({ mode: "correct" });
  }

  zoomIn() {
    this.#viewer.zoomBy(1.5);
  }

  zoomOut() {
    this.#viewer.zoomBy(1 / 1.5);
  }

  fitFrame() {
    this.#viewer.fitFrame();
  }

  zoomToTarget() {
    const box = this.#store.selectedTarget?.getBox(this.#store.frameIndex);
    if (this.#store.isCentered) this.#viewer.fitFrame();
    else if (box) this.#viewer.zoomToBox(box);
  }

  async saveBox(draft) {
    const store = this.#store;
    store.update({ range: null });
    await store.enqueueTask(() => this.#sendBox(draft));
    store.update({ prompt: null, draft: store.draft === draft ? null : store.draft });
  }

  /** With a `targetId` of null, the object at `point` becomes a new target. */
  segmentPoint(targetId, frameIndex, point) {
    this.#store.update({ range: null });
    this.#store.enqueueTask(() => this.#sendPrompt({ targetId, frameIndex, points: [point], negativePoints: [] }));
  }

  /** Adds a point to the selected target's click on this frame. */
  refinePrompt(frameIndex, point, isPositive) {
    const store = this.#store;
    store.enqueueTask(() => {
      const isCurrent = store.prompt?.frameIndex === frameIndex && store.prompt.targetId === store.selectedId;
      const prompt = isCurrent
        ? store.prompt
        : { targetId: store.selectedId, frameIndex, points: [], negativePoints: [] };
      const key = isPositive ? "points" : "negativePoints";
      if (!isPositive && !isCurrent)
        throw new Error("Shift-click on the target first. Then Alt-click what to leave out.");
      return this.#sendPrompt({ ...prompt, [key]: [...prompt[key], point] });
    });
  }

  markAbsent() {
    this.#editRange("absent");
  }

  acceptRange() {
    this.#editRange("accept");
  }

  endTarget() {
    this.#editTarget({ action: "end", frame_index: this.#store.frameIndex });
  }

  extendForward() {
    this.#editTarget({ action: "extend", direction: 1 });
  }

  extendBackward() {
    this.#editTarget({ action: "extend", direction: -1 });
  }

  deleteTarget() {
    this.#editTarget({ action: "delete" });
  }

  /** `changes` holds a new `name` or `class_name`. */
  renameTarget(targetId, changes) {
    const store = this.#store;
    return store.enqueueTask(() => {
      const { name, className } = store.targets.get(targetId) ?? { name: "", className: "" };
      return store.sendEdit({ action: "rename", target_id: targetId, name, class_name: className, ...changes });
    });
  }

  focusName() {
    getElement("target-name").select();
  }

  undoEdit() {
    if (this.#store.server.undo) this.#restoreEdit("undo");
  }

  redoEdit() {
    if (this.#store.server.redo) this.#restoreEdit("redo");
  }

  stopTracking() {
    this.#store.enqueueTask(() => postJson("stop"));
  }

  resumeTracking() {
    this.#store.enqueueTask(() => postJson("resume"));
  }

  toggleTracking() {
    if (this.#store.runningPass) this.stopTracking();
    else this.resumeTracking();
  }

  showExport() {
    if (this.#store.targets.size) getElement("export-dialog").showModal();
  }

  showKeys() {
    getElement("keys-dialog").showModal();
  }

  async #sendBox({ targetId, frameIndex, box }) {
    const store = this.#store;
    const change = await store.sendEdit({ action: "box", target_id: targetId, frame_index: frameIndex, box });
    if (targetId !== null) return targetId;
    store.update({ selectedId: change.target_id });
    store.update(store.frameIndex === frameIndex ? { addedFrameIndex: frameIndex } : { mode: "correct" });
    return change.target_id;
  }

  async #sendPrompt(prompt) {
    const store = this.#store;
    const previousPrompt = store.prompt;
    store.update({ prompt, isSegmenting: true });
    try {
      const request = { frame_index: prompt.frameIndex, points: prompt.points, negative_points: prompt.negativePoints };
      const targetId = await this.#sendBox({ ...prompt, box: await postJson("segment", request) });
      store.update({ prompt: { ...prompt, targetId }, isSegmenting: false });
    } catch (error) {
      store.update({ prompt: previousPrompt, isSegmenting: false });
      throw error;
    }
  }

  #editTarget(edit) {
    const store = this.#store;
    const targetId = store.selectedId;
    if (targetId === null) return;
    store.enqueueTask(async () => {
      await store.sendEdit({ ...edit, target_id: targetId });
      store.update({ prompt: null });
    });
  }

  #editRange(action) {
    const { firstIndex, lastIndex } = this.#store.activeRange;
    this.#editTarget({ action, first_index: firstIndex, last_index: lastIndex });
    this.#store.update({ range: null });
  }

  /** Shows the target and the frame that were restored. */
  #restoreEdit(action) {
    const store = this.#store;
    store.enqueueTask(async () => {
      const change = await store.sendEdit({ action });
      store.update({ prompt: null });
      if (store.targets.has(change.target_id)) store.update({ selectedId: change.target_id });
      if (change.frame_index !== null) this.#player.seekFrame(change.frame_index);
    });
  }
}
