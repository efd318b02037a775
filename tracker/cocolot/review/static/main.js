import { Actions } from "./actions.js";
import { getJson } from "./api.js";
import { bindControls } from "./controls.js";
import { getElement } from "./dom.js";
import { bindExportDialog } from "./export.js";
import { Gestures } from "./gestures.js";
import { bindKeys } from "./keys.js";
import { Player } from "./player.js";
import { Sidebar } from "./sidebar.js";
import { Store } from "./store.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

/** The address holds the frame, so that a reload returns to it. */
function readFrameFromAddress() {
  return Number(/^#frame=(\d+)$/.exec(location.hash)?.[1] ?? 0);
}

async function startPage() {
  const store = new Store(await getJson("video"));
  await store.refreshState();
  if (!store.server.passes) throw new Error("The track's state could not be read.");
  const viewer = new Viewer(store);
  const player = new Player(store, () => viewer.needsDetail());
  const actions = new Actions(store, player, viewer);
  new Gestures(store, viewer, player, actions);
  new Timeline(store, player);
  new Sidebar(store, actions);
  bindControls(store, player, actions);
  bindExportDialog(store);
  bindKeys(actions);
  store.update({ mode: store.targets.size ? "correct" : "add", message: store.message || store.video.notice });
  player.seekFrame(readFrameFromAddress());
  // Browsers limit how often the address may change.
  setInterval(() => {
    if (store.frameIndex !== readFrameFromAddress()) history.replaceState(null, "", `#frame=${store.frameIndex}`);
  }, 500);
}

try {
  await startPage();
} catch (error) {
  getElement("offline-dialog").showModal();
  throw error;
}
