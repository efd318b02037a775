// The list of targets, and the selected target's name, class and commands.

import { getElement, renderList, setText } from "./dom.js";

const KIND_LABELS = {
  untracked: "not tracked",
  lost: "not found",
  absent: "absent",
  manual: "your box",
  accepted: "accepted",
};
// The id of each input, with the edit's field and the target's property that it shows.
const FIELDS = [
  ["target-name", "name", "name"],
  ["target-class", "class_name", "className"],
];

export class Sidebar {
  #store;
  #pendingRenameCount = 0;
  #previousSelectedId = null;

  constructor(store, actions) {
    this.#store = store;
    getElement("targets").addEventListener("click", (event) => {
      const targetId = event.target.closest("li")?.dataset.targetId;
      if (targetId) store.update({ selectedId: Number(targetId), mode: "correct" });
    });
    for (const [id, field, property] of FIELDS) {
      const input = getElement(id);
      input.addEventListener("change", async () => {
        this.#pendingRenameCount++;
        await actions.renameTarget(Number(input.dataset.targetId), { [field]: input.value });
        this.#pendingRenameCount--;
        store.update();
      });
      input.addEventListener("keydown", (event) => {
        if (event.key !== "Escape") return;
        input.value = store.selectedTarget[property];
        input.blur();
      });
    }
    store.subscribe(() => this.#render());
  }

  #render() {
    const { targets, selectedId, selectedTarget, threshold, image } = this.#store;
    const frameIndex = image?.frameIndex ?? 0;
    renderList(getElement("targets"), "target-template", [...targets.values()], (item, target) => {
      const kind = target.getKind(frameIndex, threshold);
      const result = item.querySelector(".result");
      item.dataset.targetId = target.id;
      item.style.setProperty("--color", target.color);
      item.firstElementChild.ariaPressed = target.id === selectedId;
      setText(item.querySelector(".name"), target.name);
      setText(result, KIND_LABELS[kind] ?? target.getConfidence(frameIndex).toFixed(2));
      result.dataset.kind = kind;
      if (target.id === selectedId && selectedId !== this.#previousSelectedId)
        item.scrollIntoView({ block: "nearest" });
    });
    this.#previousSelectedId = selectedId;
    getElement("introduction").hidden = targets.size > 0;
    getElement("details").hidden = !selectedTarget;
    if (selectedTarget) this.#renderDetails(selectedTarget, frameIndex);
  }

  #renderDetails(target, frameIndex) {
    const { targets, server, frameCount } = this.#store;
    for (const [id, , property] of FIELDS) {
      const input = getElement(id);
      if (document.activeElement === input || this.#pendingRenameCount) continue;
      input.value = target[property];
      input.dataset.targetId = target.id;
    }
    const classNames = [...new Set(targets.values().map((item) => item.className))].filter(Boolean).sort();
    const classList = getElement("classes");
    if (classList.textContent !== classNames.join(""))
      classList.replaceChildren(...classNames.map((name) => new Option(name)));
    const isExtending = (index) =>
      server.passes.some((pass) => pass.target_id === target.id && pass.is_running && pass.limit_index === index);
    getElement("extend-backward").disabled = target.firstIndex === 0 || isExtending(0);
    getElement("extend-forward").disabled = target.lastIndex === frameCount - 1 || isExtending(frameCount - 1);
    getElement("end-target").disabled = !target.getStatus(frameIndex) || frameIndex === frameCount - 1;
  }
}
