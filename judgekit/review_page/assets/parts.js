// Labelling a row part by part: each step of a run, or each claim or item.

/** A row is saved whole. Until then its labels wait in the tab's storage, and survive a reload. */
export class PartLabels {
  constructor(task) {
    this.task = task;
    this.key = JSON.stringify(["parts", rater(), task.row, task.metric]);
    const kept = JSON.parse(sessionStorage.getItem(this.key) ?? "[]");
    this.given = kept.slice(0, task.parts.length - 1);
  }

  get current() {
    return this.task.parts[this.given.length];
  }

  /** Returns every part's label if this was the last, and otherwise null. */
  add(label) {
    const labels = [...this.given, label];
    if (labels.length === this.task.parts.length) return labels;
    this.keep(labels);
    return null;
  }

  takeBack() {
    this.keep(this.given.slice(0, -1));
  }

  keep(labels) {
    this.given = labels;
    if (labels.length > 0) sessionStorage.setItem(this.key, JSON.stringify(labels));
    else sessionStorage.removeItem(this.key);
  }

  draw() {
    const { name, text } = this.current;
    const place = `${this.given.length + 1} of ${this.task.parts.length}`;
    return make(
      "div",
      { class: "part", "aria-live": "polite" },
      make("span", { class: "detail" }, `Part ${place}: `),
      make("b", { dir: "auto" }, name),
      text && make("p", { dir: "auto", tabindex: 0 }, text),
    );
  }

  /** Marks the current step in the run, and brings it into view. */
  point(root) {
    for (const step of root.querySelectorAll("[data-step]")) {
      if (step.dataset.step !== this.current.name) continue;
      step.setAttribute("aria-current", "step");
      if (this.given.length > 0) step.scrollIntoView({ block: "center" });
    }
  }
}
