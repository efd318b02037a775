// Loads the requested frame into `store.image`: its preview first, if it has one, and then the full image.

import { fetchResponse } from "./api.js";

const MAX_CACHE_PIXEL_COUNT = 50e6;
// While requests follow each other faster than this, previews are enough.
const SETTLE_MILLISECONDS = 150;

export class FrameLoader {
  #store;
  /** Maps each path to its load, from the least to the most recently used. */
  #loads = new Map();
  #isMoving = false;
  #settleTimer;
  #generation = 0;
  #isWaiting = false;

  constructor(store) {
    this.#store = store;
  }

  /** With `isMoving`, the frame that is loading is shown first, so that scrubbing never starves the display. */
  showFrame(frameIndex, isMoving = false, allowPreview = true) {
    this.#store.update({ frameIndex });
    this.#isMoving = isMoving;
    clearTimeout(this.#settleTimer);
    if (isMoving) this.#settleTimer = setTimeout(() => this.#settle(), SETTLE_MILLISECONDS);
    if (!isMoving || !this.#isWaiting) this.#loadCurrentFrame(allowPreview);
  }

  #settle() {
    if (!this.#store.isPlaying && !this.#store.isWatching) this.showFrame(this.#store.frameIndex);
  }

  async #loadCurrentFrame(allowPreview) {
    const store = this.#store;
    const { frameIndex } = store;
    const generation = ++this.#generation;
    for (const [path, load] of this.#loads) {
      if (!load.bitmap && load.frameIndex !== frameIndex) {
        load.controller.abort();
        this.#loads.delete(path);
      }
    }
    const hasPreview = allowPreview && frameIndex < store.server.preview_count;
    const isPreview = hasPreview && !this.#loads.get(`frames/${frameIndex}`)?.bitmap;
    this.#isWaiting = true;
    if (!(await this.#displayImage(frameIndex, isPreview, generation))) return;
    this.#isWaiting = false;
    if (store.frameIndex !== frameIndex) return this.#loadCurrentFrame(allowPreview);
    if (this.#isMoving) return;
    this.#prefetchNeighbors(frameIndex, true, store.server.preview_count);
    if (isPreview && !(await this.#displayImage(frameIndex, false, generation))) return;
    this.#prefetchNeighbors(frameIndex, false, store.frameCount);
  }

  /** An error is reported only if that frame is requested. */
  #prefetchNeighbors(frameIndex, isPreview, frameCount) {
    for (const index of [frameIndex + 1, frameIndex - 1]) {
      if (index >= 0 && index < frameCount) this.#loadImage(index, isPreview).catch(() => {});
    }
  }

  /** Resolves to false if the load failed, or a later one has replaced it. */
  async #displayImage(frameIndex, isPreview, generation) {
    try {
      const bitmap = await this.#loadImage(frameIndex, isPreview);
      if (generation === this.#generation) this.#store.update({ image: { frameIndex, bitmap, isPreview } });
      return generation === this.#generation;
    } catch (error) {
      if (generation === this.#generation) {
        this.#isWaiting = false;
        this.#store.update({ frameIndex: this.#store.image?.frameIndex ?? 0, isPlaying: false, isWatching: false });
        this.#store.reportError(error);
      }
      return false;
    }
  }

  #loadImage(frameIndex, isPreview) {
    const path = `${isPreview ? "previews" : "frames"}/${frameIndex}`;
    const load = this.#loads.get(path) ?? { frameIndex, controller: new AbortController() };
    this.#loads.delete(path);
    this.#loads.set(path, load);
    load.promise ??= this.#fetchImage(path, load);
    return load.promise;
  }

  async #fetchImage(path, load) {
    try {
      const response = await fetchResponse(path, { signal: load.controller.signal });
      load.bitmap = await createImageBitmap(await response.blob());
    } catch (error) {
      if (this.#loads.get(path) === load) this.#loads.delete(path);
      throw error;
    }
    this.#evictImages(load);
    return load.bitmap;
  }

  #evictImages(newLoad) {
    let pixelCount = 0;
    for (const [path, load] of [...this.#loads].reverse()) {
      if (!load.bitmap || load === newLoad || load.bitmap === this.#store.image?.bitmap) continue;
      pixelCount += load.bitmap.width * load.bitmap.height;
      if (pixelCount > MAX_CACHE_PIXEL_COUNT) {
        load.bitmap.close();
        this.#loads.delete(path);
      }
    }
  }
}
