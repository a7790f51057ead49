// The Label tab. It never asks for a verdict, and the server decides which labels are blind.

const NOTE_DELAY = 400;

export class LabelView {
  constructor(root) {
    this.root = root;
    this.said = "";
    this.busy = false;
    fill(root, make("p", { class: "note muted" }, "Choosing the rows…"));
  }

  async refresh() {
    try {
      this.draw(await ask("label"));
    } catch (error) {
      fill(this.root, make("div", { class: "tools" }, drawRaterBox()));
      throw error;
    }
  }

  /** A key that is pressed before the next row is in view would label it unseen, so it is lost. */
  async act(request, said = "", whenSaved = () => {}) {
    if (this.busy) return;
    this.busy = true;
    clearTimeout(this.noteTimer);
    const found = await save(request);
    this.busy = false;
    if (found) {
      whenSaved();
      this.said = said;
      this.draw(found);
    }
  }

  answer(changes) {
    if (!this.task) return;
    const { row, metric } = this.task;
    const request = { action: "answer", row, metric, note: this.note.value, ...changes };
    if (changes.skipped) this.act(request, "Skipped.");
    else this.act(request, "Saved.", () => this.parts?.keep([]));
  }

  choose(label) {
    if (this.busy) return;
    const whole = this.parts ? this.parts.add(label) : label;
    if (whole === null) this.redraw();
    else this.answer({ label: whole });
  }

  undo() {
    if (this.parts?.given.length) {
      this.parts.takeBack();
      this.redraw();
    } else if (this.canUndo) this.act({ action: "undo" }, "Undone.");
  }

  /** Moves to another part of the same row. */
  redraw() {
    this.said = "";
    this.draw({ ...this.found, task: { ...this.task, note: this.note.value } });
  }

  key(key) {
    const choice = this.task?.choices.find((each) => each.key === key);
    if (choice) this.choose(choice.label);
    else if (key === "s") this.answer({ skipped: true });
    else if (key === "u") this.undo();
    else if (key === "n") this.note?.focus();
    else return false;
    return true;
  }

  draw(found) {
    this.found = found;
    this.task = found.task;
    this.parts = found.task?.parts.length ? new PartLabels(found.task) : null;
    this.canUndo = found.can_undo || this.parts?.given.length > 0;
    if (found.unclear) {
      fill(this.root, this.drawUnclear(found.unclear));
      return;
    }
    const body = found.task ? this.drawTask(found.task) : this.drawEnd(found);
    fill(this.root, make("div", { class: "task" }, this.drawProgress(found), body));
    scrollTo(0, 0);
    this.parts?.point(this.root);
    this.root.querySelector("input[type=number]")?.focus({ preventScroll: true });
  }

  drawUnclear({ metric, question, text }) {
    const settle = (same) => () => this.act({ action: "settle", metric, question, same });
    return [
      make("h2", null, "Is this the same question?"),
      make("p", { class: "note" }, text),
      make(
        "div",
        { class: "tools" },
        drawButton("Yes: use those labels", "", settle(true)),
        drawButton("No: label afresh", "", settle(false)),
      ),
    ];
  }

  drawProgress({ done, sample, skipped }) {
    const left = skipped ? `, ${skipped} skipped` : "";
    return make(
      "div",
      { class: "tools" },
      make("progress", { max: sample, value: done, "aria-label": "Rows labelled" }),
      make("span", { role: "status" }, `${done} of ${sample} labelled${left}. ${this.said}`),
      drawRaterBox(),
    );
  }

  drawTask(task) {
    this.note = this.drawNote(task);
    const asking = make(
      "div",
      { class: "asking" },
      make(
        "h2",
        null,
        task.metric,
        task.place && make("span", { class: "detail" }, ` (${task.place})`),
      ),
      task.summary && make("p", null, task.summary),
      !task.blind && make("p", { class: "note warning" }, whyNotBlind(task)),
      this.parts?.draw(),
      drawChoices(task, (label) => this.choose(label)),
      this.note,
      make(
        "div",
        { class: "tools" },
        drawButton("Skip", "s", () => this.answer({ skipped: true })),
        this.drawUndo(),
      ),
      task.guide &&
        make(
          "details",
          { open: !task.summary },
          make("summary", null, "The rubric in full"),
          make("p", null, task.guide),
        ),
    );
    return [make("div", null, drawRow(task.view, pictureAt)), asking];
  }

  /** A note is saved as it is typed, since no label may follow it. */
  drawNote({ row, metric, note }) {
    const whose = { rater: rater(), file: place("file") ?? 0 };
    let kept = note;
    const keep = () => {
      clearTimeout(this.noteTimer);
      if (box.value === kept || this.busy) return;
      kept = box.value;
      save({ action: "note", row, metric, note: kept, ...whose });
    };
    const box = make(
      "textarea",
      {
        rows: 2,
        placeholder: "A note (n)",
        "aria-label": "A note",
        onchange: keep,
        oninput: () => {
          clearTimeout(this.noteTimer);
          this.noteTimer = setTimeout(keep, NOTE_DELAY);
        },
        onkeydown: (event) => {
          if (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey)) {
            event.preventDefault();
            box.blur();
          }
        },
      },
      note,
    );
    return box;
  }

  drawUndo() {
    return drawButton("Undo", "u", () => this.undo(), !this.canUndo);
  }

  drawEnd({ undrawn, skipped }) {
    return make(
      "div",
      null,
      make("h2", null, undrawn ? "This round is done" : "Every row has been drawn"),
      make(
        "div",
        { class: "tools" },
        make("a", { class: "chip", href: linkTo({ view: "agreement" }) }, "See the agreement"),
        undrawn > 0 && drawButton(`Label ${undrawn} more`, "", () => this.act({ more: true })),
        skipped > 0 &&
          drawButton(`Return to the ${skipped} skipped`, "", () => this.act({ action: "skipped" })),
        this.drawUndo(),
      ),
    );
  }
}

function whyNotBlind(task) {
  if (task.corrects) {
    return "You have since seen this row's verdict. Your new label is kept as a correction.";
  }
  return (
    "You have seen this row's verdict while browsing, so your label is kept as not blind, and " +
    "no figure uses it. Someone else can label it under their own name."
  );
}

function drawButton(text, key, action, disabled = false) {
  const attributes = { type: "button", onclick: onSingleClick(action), disabled };
  return make("button", attributes, text, key && [" ", make("kbd", null, key)]);
}
