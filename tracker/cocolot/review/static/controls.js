// The header, the toolbars and the messages.

import { clamp, formatCount, getElement, setText } from "./dom.js";

export function bindControls(store, player, actions) {
  document.title = `${store.video.name} · CoCoLoT`;
  getElement("video-name").textContent = store.video.name;
  getElement("save-status").title = store.video.track_path;
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    // After a click with the mouse, Space must still play.
    if (event.detail) button?.blur();
    if (button?.dataset.action) actions[button.dataset.action](event);
  });
  getElement("speed").addEventListener("change", (event) => event.target.blur());
  getElement("frame-index").max = store.frameCount - 1;
  getElement("frame-index").addEventListener("change", ({ target }) => {
    player.seekFrame(target.value === "" ? store.frameIndex : target.valueAsNumber);
  });
  getElement("threshold").addEventListener("change", ({ target }) => {
    store.update({ threshold: target.value === "" ? store.threshold : clamp(target.valueAsNumber, 0, 1) });
    target.value = store.threshold;
  });
  store.subscribe(() => {
    renderHeader(store);
    renderActivity(store);
    renderToolbar(store);
    renderTransport(store);
    renderMessages(store);
  });
}

function renderHeader({ server, video, targets, pendingTaskCount }) {
  const verb = server.error && !server.is_saved ? "Not saved to" : targets.size ? "Saved to" : "Saves to";
  getElement("save-status").ariaBusy = pendingTaskCount > 0;
  setText(getElement("save-status"), `${verb} ${video.track_name}`);
  for (const [id, label] of [
    ["undo", "Undo (Ctrl+Z)"],
    ["redo", "Redo (Ctrl+Y)"],
  ]) {
    Object.assign(getElement(id), { disabled: !server[id], title: server[id] ? `${label}: ${server[id]}` : label });
  }
  getElement("export").disabled = !targets.size;
}

function renderActivity(store) {
  const { server, runningPass: pass } = store;
  setText(getElement("activity-text"), describeActivity(store));
  const progress = getElement("activity-progress");
  progress.hidden = !pass || server.is_loading;
  if (pass) progress.value = (pass.frame_index - pass.start_index) / (pass.limit_index - pass.start_index || 1);
  getElement("watch").hidden = getElement("stop").hidden = !pass;
  getElement("watch").ariaPressed = store.isWatching;
  getElement("resume").hidden = !server.passes.some((item) => !item.is_running);
}

function describeActivity({ server, runningPass: pass, targets, frameCount }) {
  if (server.is_loading) return "Loading the tracker… The first time takes minutes.";
  if (pass) {
    const targetIds = new Set(server.passes.filter((item) => item.is_running).map((item) => item.target_id));
    const subject = targetIds.size > 1 ? `${targetIds.size} targets` : targets.get(pass.target_id).name;
    return `Tracking ${subject}${pass.direction < 0 ? " backward" : ""}: frame ${pass.frame_index}`;
  }
  if (server.passes.length) return `Tracking stopped at frame ${server.passes[0].frame_index}`;
  if (server.export?.status === "running") return `Exporting: ${Math.floor(100 * server.export.progress)}%`;
  if (server.is_writing_previews)
    return `Preparing fast seeking: ${Math.floor((100 * server.preview_count) / frameCount)}%`;
  return "";
}

function renderToolbar(store) {
  const { mode, selectedTarget, frameIndex, isCentered } = store;
  getElement("add-mode").ariaPressed = mode === "add";
  Object.assign(getElement("correct-mode"), { ariaPressed: mode === "correct", disabled: !selectedTarget });
  const canZoom = isCentered || selectedTarget?.isVisible(frameIndex);
  Object.assign(getElement("zoom-target"), { ariaPressed: isCentered, disabled: !canZoom });
  const hint = describeNextStep(store);
  setText(getElement("hint"), hint);
  getElement("hint").title = hint;
}

function describeNextStep({ mode, selectedTarget, frameIndex, prompt, server }) {
  if (prompt?.frameIndex === frameIndex && prompt.targetId === selectedTarget?.id) {
    return "Wrong extent? Shift-click to include a part, Alt-click to leave one out, or drag an edge.";
  }
  if (mode === "add") {
    return server.accepts_points
      ? "Click on an object to track it, or drag a box around it."
      : "Drag a box around an object to track it.";
  }
  if (selectedTarget.isVisible(frameIndex))
    return `To correct ${selectedTarget.name}, drag its box or an edge, or draw a new box.`;
  return `No box on this frame. If you see ${selectedTarget.name}, ${server.accepts_points ? "click on it or " : ""}draw its box.`;
}

function renderTransport(store) {
  const { frameIndex, frameCount, video, selectedTarget } = store;
  setText(getElement("play-label"), store.isPlaying ? "Pause" : "Play");
  if (document.activeElement !== getElement("frame-index")) getElement("frame-index").value = frameIndex;
  setText(getElement("position"), `/ ${frameCount - 1} · ${formatTime(video.times[frameIndex])}`);
  const segmentCount = store.listSegments().length;
  setText(getElement("segment-count"), String(segmentCount));
  getElement("next-segment").title = `${formatCount(segmentCount, "range")} of frames left to check`;
  getElement("next-segment").disabled = getElement("previous-segment").disabled = !segmentCount;
  getElement("accept").disabled = getElement("mark-absent").disabled = !selectedTarget;
  const { firstIndex, lastIndex } = store.activeRange;
  const rangeText = firstIndex === lastIndex ? `Frame ${firstIndex}:` : `Frames ${firstIndex}–${lastIndex}:`;
  setText(getElement("range-label"), selectedTarget ? rangeText : "");
}

function renderMessages({ message, isOffline, isSegmenting, isPlaying, isWatching, image, frameIndex, server }) {
  getElement("message").hidden = !message;
  setText(getElement("message-text"), message);
  let status = "";
  if (isSegmenting) status = server.is_loading ? "Waiting for the tracker to load…" : "Finding the object…";
  else if (image?.frameIndex !== frameIndex) status = `Loading frame ${frameIndex}…`;
  else if (image.isPreview && !isPlaying && !isWatching) status = "Loading full resolution…";
  getElement("frame-status").hidden = !status;
  setText(getElement("frame-status"), status);
  const dialog = getElement("offline-dialog");
  if (isOffline && !dialog.open) dialog.showModal();
  else if (!isOffline) dialog.close();
}

function formatTime(seconds) {
  const milliseconds = Math.round(seconds * 1000);
  return `${Math.floor(milliseconds / 60000)}:${((milliseconds % 60000) / 1000).toFixed(3).padStart(6, "0")}`;
}
