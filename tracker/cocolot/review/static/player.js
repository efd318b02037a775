// Moves through the video: seeking, stepping, playback, and watching the tracker.

import { clamp, getElement } from "./dom.js";
import { FrameLoader } from "./frames.js";

// After a slow frame, playback skips at most this much of the video.
const MAX_SKIPPED_SECONDS = 0.2;

export class Player {
  #store;
  #loader;
  #animationId;
  #needsDetail;

  /** `needsDetail` returns whether a preview would be too coarse at the current zoom. */
  constructor(store, needsDetail) {
    this.#store = store;
    this.#needsDetail = needsDetail;
    this.#loader = new FrameLoader(store);
    store.subscribe(() => this.#followTracker());
  }

  /** Pauses on a frame. `isMoving` says that another seek is likely to follow at once. */
  seekFrame(frameIndex, isMoving = false) {
    this.#store.update({ isPlaying: false, isWatching: false });
    this.#showFrame(frameIndex, isMoving);
  }

  /** A held key advances only as fast as frames are shown, so that none is skipped. */
  stepFrames(offset, isRepeat = false) {
    const { frameIndex, image } = this.#store;
    if (!isRepeat || image?.frameIndex === frameIndex) this.seekFrame(frameIndex + offset, isRepeat);
  }

  pause() {
    this.seekFrame(this.#store.image?.frameIndex ?? this.#store.frameIndex);
  }

  togglePlayback() {
    const store = this.#store;
    if (store.isPlaying) return this.pause();
    if (store.frameIndex === store.frameCount - 1) this.seekFrame(0);
    store.update({ isPlaying: true, isWatching: false });
    const { times } = store.video;
    let videoTime = times[store.frameIndex];
    let previousTimestamp = null;
    const advancePlayback = (timestamp) => {
      if (!store.isPlaying) return;
      this.#animationId = requestAnimationFrame(advancePlayback);
      if (store.image?.frameIndex !== store.frameIndex) return;
      if (store.frameIndex === store.frameCount - 1) return this.pause();
      const seconds = Math.min((timestamp - (previousTimestamp ?? timestamp)) / 1000, MAX_SKIPPED_SECONDS);
      videoTime += seconds * Number(getElement("speed").value);
      previousTimestamp = timestamp;
      let frameIndex = store.frameIndex;
      while (times[frameIndex + 1] <= videoTime) frameIndex++;
      if (frameIndex !== store.frameIndex) this.#showFrame(frameIndex, true, !this.#needsDetail());
    };
    cancelAnimationFrame(this.#animationId);
    this.#animationId = requestAnimationFrame(advancePlayback);
  }

  #followTracker() {
    const store = this.#store;
    if (!store.isWatching) return;
    const pass = store.runningPass;
    if (!pass) this.pause();
    else if (pass.frame_index !== store.frameIndex) this.#showFrame(pass.frame_index, true);
  }

  #showFrame(requestedIndex, isMoving, allowPreview = true) {
    const store = this.#store;
    const frameIndex = clamp(Math.round(requestedIndex), 0, store.frameCount - 1);
    if (store.addedFrameIndex !== null && store.addedFrameIndex !== frameIndex) {
      store.update({ mode: store.targets.size ? "correct" : "add", addedFrameIndex: null });
    }
    this.#loader.showFrame(frameIndex, isMoving, allowPreview);
  }
}
