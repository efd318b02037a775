// The export dialog.

import { postJson } from "./api.js";
import { formatCount, getElement, setText } from "./dom.js";

export function bindExportDialog(store) {
  const format = getElement("export-format");
  format.querySelector("[value=label-studio]").disabled = !store.video.is_file;
  format.addEventListener("change", () => store.update());
  getElement("export-start").addEventListener("click", async () => {
    const request = { format: format.value, include_images: getElement("export-images").checked };
    await store.enqueueTask(() => postJson("export", request));
    // The dialog would cover the message.
    if (store.message) getElement("export-dialog").close();
  });
  getElement("export-cancel").addEventListener("click", () => store.enqueueTask(() => postJson("cancel-export")));
  store.subscribe(() => renderExportDialog(store));
}

function renderExportDialog(store) {
  const { export: job, passes } = store.server;
  const isRunning = job?.status === "running";
  const format = getElement("export-format");
  getElement("export-images").disabled = !("hasImages" in format.selectedOptions[0].dataset);
  getElement("export-start").hidden = format.disabled = isRunning;
  getElement("export-cancel").hidden = !isRunning;
  Object.assign(getElement("export-progress"), { hidden: !isRunning, value: job?.progress ?? 0 });
  const segmentCount = store.listSegments().length;
  const warnings = [
    passes.length && "Tracking has not finished, so the hatched frames are missing or out of date.",
    segmentCount && `Not checked yet: ${formatCount(segmentCount, "doubtful range")}.`,
    format.value === "blur" && "Frames where a target is lost or not tracked are blurred whole. Watch the result.",
  ].filter(Boolean);
  getElement("export-warning").hidden = !warnings.length;
  setText(getElement("export-warning"), warnings.join(" "));
  const statusTexts = job && {
    running: `Writing ${job.path}…`,
    done: `Exported to\n${job.path}`,
    cancelled: "The export was cancelled, and left no files.",
    failed: job.error,
  };
  const status = getElement("export-status");
  setText(status, statusTexts?.[job.status] ?? `It is written beside ${store.video.track_name}, under a new name.`);
  status.dataset.status = job?.status ?? "";
}
