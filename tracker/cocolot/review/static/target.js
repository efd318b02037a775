// The page's copy of one target's rows.

export const Status = { NONE: 0, TRACKED: 1, ACCEPTED: 2, MANUAL: 3 };
// x, y, w, h, confidence, visible and status, as the server sends them.
const COLUMN_COUNT = 7;
const [CONFIDENCE, VISIBLE, STATUS] = [4, 5, 6];
// Low-confidence frames with at most this many others between them are one segment.
const MAX_SEGMENT_GAP = 5;

export class Target {
  /** Increases whenever a row changes. */
  revision = 0;
  firstIndex = 0;
  lastIndex = 0;
  #rows;
  #segmentCache = {};

  constructor(id, frameCount) {
    this.id = id;
    this.frameCount = frameCount;
    this.#rows = new Float32Array(frameCount * COLUMN_COUNT);
  }

  applyUpdate(update) {
    this.name = update.name;
    this.className = update.class_name;
    if (!update.frame_indices.length) return;
    if (update.is_complete) this.#rows.fill(0);
    for (const [position, frameIndex] of update.frame_indices.entries()) {
      const start = position * COLUMN_COUNT;
      this.#rows.set(update.values.slice(start, start + COLUMN_COUNT), frameIndex * COLUMN_COUNT);
    }
    this.revision++;
    [this.firstIndex, this.lastIndex] = [0, this.frameCount - 1];
    while (this.firstIndex < this.lastIndex && !this.getStatus(this.firstIndex)) this.firstIndex++;
    while (this.firstIndex < this.lastIndex && !this.getStatus(this.lastIndex)) this.lastIndex--;
  }

  getStatus(frameIndex) {
    return this.#rows[frameIndex * COLUMN_COUNT + STATUS];
  }

  getConfidence(frameIndex) {
    return this.#rows[frameIndex * COLUMN_COUNT + CONFIDENCE];
  }

  isVisible(frameIndex) {
    return this.#rows[frameIndex * COLUMN_COUNT + VISIBLE] === 1;
  }

  /** Returns [x, y, w, h], or null where the target is not visible. */
  getBox(frameIndex) {
    const start = frameIndex * COLUMN_COUNT;
    return this.isVisible(frameIndex) ? [...this.#rows.subarray(start, start + 4)] : null;
  }

  /** Returns "untracked", "confident", "doubtful", "lost", "accepted", "absent" or "manual". */
  getKind(frameIndex, threshold) {
    const status = this.getStatus(frameIndex);
    if (status === Status.NONE) return "untracked";
    if (!this.isVisible(frameIndex)) return status === Status.TRACKED ? "lost" : "absent";
    if (status !== Status.TRACKED) return status === Status.MANUAL ? "manual" : "accepted";
    return this.getConfidence(frameIndex) < Math.fround(threshold) ? "doubtful" : "confident";
  }

  /** Returns the ranges of unchecked frames on which the target is lost, or has a confidence under `threshold`. */
  listSegments(threshold) {
    const key = `${this.revision} ${threshold}`;
    if (this.#segmentCache.key !== key) {
      const segments = [];
      for (let frameIndex = this.firstIndex; frameIndex <= this.lastIndex; frameIndex++) {
        const kind = this.getKind(frameIndex, threshold);
        if (kind !== "doubtful" && kind !== "lost") continue;
        const previous = segments.at(-1);
        if (previous && frameIndex - previous.lastIndex <= MAX_SEGMENT_GAP + 1) previous.lastIndex = frameIndex;
        else segments.push({ targetId: this.id, firstIndex: frameIndex, lastIndex: frameIndex });
      }
      this.#segmentCache = { key, segments };
    }
    return this.#segmentCache.segments;
  }
}
