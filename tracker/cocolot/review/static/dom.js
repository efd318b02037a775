export function getElement(id) {
  return document.getElementById(id);
}

export function cloneTemplate(id) {
  return getElement(id).content.firstElementChild.cloneNode(true);
}

/** Unchanged text is left alone, so that a selection in it survives. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Gives `parent` one copy of the template for each item, and calls `updateChild(child, item)` on them. */
export function renderList(parent, templateId, items, updateChild) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  for (const [index, item] of items.entries()) {
    updateChild(parent.children[index] ?? parent.appendChild(cloneTemplate(templateId)), item);
  }
}

/** Clears `canvas`, sizes it for the screen, and returns a context whose unit is the CSS pixel. */
export function prepareCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return context;
}

/** Follows the pointer of `downEvent` until its release. `onEnd` gets false if the system cancelled the drag. */
export function trackDrag(downEvent, onMove, onEnd = () => {}) {
  const element = downEvent.target;
  const controller = new AbortController();
  const options = { signal: controller.signal };
  element.setPointerCapture(downEvent.pointerId);
  element.addEventListener("pointermove", onMove, options);
  for (const type of ["pointerup", "pointercancel"]) {
    const finishDrag = () => {
      controller.abort();
      onEnd(type === "pointerup");
    };
    element.addEventListener(type, finishDrag, options);
  }
}

export function getThemeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export function clamp(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
