// The keyboard, and the list of keys that the page shows.

import { getElement } from "./dom.js";

// Each row is a label, a description, and the method of `Actions` for each key. "Ctrl" is also the Command key.
const BINDINGS = [
  ["Space", "Play or pause", { " ": "togglePlayback" }],
  ["T  C", "Add a target; correct the selected one", { t: "setAddMode", c: "setCorrectMode" }],
  ["←  →", "Step one frame; with Shift, ten", { arrowleft: "stepBackward", arrowright: "stepForward" }],
  ["Drag", "Draw, move or resize a box", {}],
  ["Home  End", "First or last frame", { home: "seekStart", end: "seekEnd" }],
  ["Click", "Find the box of the object there", {}],
  ["N  P", "Next or previous doubtful frames", { n: "seekNextSegment", p: "seekPreviousSegment" }],
  ["Shift-click", "Include another part of it", {}],
  ["↑  ↓", "Select another target", { arrowup: "selectAdjacentTarget", arrowdown: "selectAdjacentTarget" }],
  ["Alt-click", "Leave a part out", {}],
  ["I  O", "Start or end a range of frames", { i: "setRangeStart", o: "setRangeEnd" }],
  ["A", "Accept the frame or the range", { a: "acceptRange" }],
  ["Esc", "Clear the range; cancel a drag", { escape: "cancelSelection" }],
  ["X", "Mark the target absent there", { x: "markAbsent" }],
  ["Scroll  +  −", "Zoom", { "+": "zoomIn", "=": "zoomIn", "-": "zoomOut" }],
  ["F2  Delete", "Rename or delete the target", { f2: "focusName", delete: "deleteTarget" }],
  ["Right-drag", "Pan", {}],
  ["Ctrl+Z  Ctrl+Y", "Undo, redo", { "ctrl+z": "undoEdit", "ctrl+y": "redoEdit", "ctrl+shift+z": "redoEdit" }],
  ["Z  0", "Zoom to the target; fit the frame", { z: "zoomToTarget", 0: "fitFrame" }],
  ["S  W", "Stop or resume tracking; watch it", { s: "toggleTracking", w: "toggleWatching" }],
  ["?", "This list", { "?": "showKeys" }],
  ["E", "Export", { e: "showExport" }],
];
const REPEATABLE_ACTIONS = ["stepBackward", "stepForward", "zoomIn", "zoomOut", "selectAdjacentTarget"];

export function bindKeys(actions) {
  const actionNames = new Map(BINDINGS.flatMap(([, , keys]) => Object.entries(keys)));
  addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]") || event.altKey) return;
    if (event.target.matches("input, select")) {
      if (event.key === "Enter" && event.target.matches("input")) event.target.blur();
      return;
    }
    // Space presses a button that was reached with Tab.
    if (event.key === " " && event.target.matches("button")) return;
    const prefix = event.ctrlKey || event.metaKey ? `ctrl+${event.shiftKey ? "shift+" : ""}` : "";
    const name = actionNames.get(prefix + event.key.toLowerCase());
    if (!name) return;
    event.preventDefault();
    if (!event.repeat || REPEATABLE_ACTIONS.includes(name)) actions[name](event);
  });
  for (const [label, description] of BINDINGS) {
    const [term, definition] = ["dt", "dd"].map((tag) => getElement("keys").appendChild(document.createElement(tag)));
    for (const key of label.split("  "))
      term.append(Object.assign(document.createElement("kbd"), { textContent: key }), " ");
    definition.textContent = description;
  }
}
