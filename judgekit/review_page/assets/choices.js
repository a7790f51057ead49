// The controls with which a rater gives a label, in the Label tab and in an open row.

/** A button for each level of a metric, or a box for a number if the levels are many. */
export function drawChoices(question, choose) {
  if (question.choices.length === 0) return drawNumberBox(question, choose);
  const buttons = question.choices.map((choice) =>
    make(
      "button",
      {
        type: "button",
        "aria-pressed": "label" in question && String(question.label === choice.label),
        onclick: onSingleClick(() => choose(choice.label)),
      },
      make("kbd", null, choice.key),
      " ",
      choice.name !== choice.key && make("b", null, choice.name),
      choice.meaning && make("small", null, choice.meaning),
    ),
  );
  return make("div", { class: "choices" }, buttons);
}

function drawNumberBox(question, choose) {
  const box = make("input", {
    type: "number",
    step: "any",
    required: true,
    value: question.label,
    "aria-label": `Your grade, ${question.range}`,
    placeholder: question.range,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    choose(box.valueAsNumber);
  };
  return make("form", { class: "choices", onsubmit }, box, make("button", null, "Save"));
}

/** The second click of a double click would land on the next row, and label it unseen. */
export function onSingleClick(action) {
  return (event) => {
    if (event.detail <= 1) action();
  };
}

/** A rater's own label for a row that they are browsing. `give` stores the changes to it. */
export function drawOwnLabel(question, give) {
  const { counted, label } = question;
  // Labels of a row's parts are a list, which one label for the whole row cannot correct.
  const isSingle = counted && counted.label !== null && !Array.isArray(counted.label);
  const differs = isSingle && label !== null && label !== counted.label;
  const correction = { action: "correct", label, note: question.note || counted?.note || "" };
  return make(
    "div",
    { class: "own-label" },
    make("span", { class: "detail" }, `Your label for ${question.metric} (not blind)`),
    drawChoices(question, (chosen) => give({ label: chosen === label ? null : chosen })),
    make("input", {
      value: question.note,
      placeholder: "A note",
      "aria-label": `Your note on ${question.metric}`,
      onchange: (event) => give({ note: event.target.value }),
    }),
    differs &&
      make(
        "button",
        { type: "button", onclick: () => give(correction) },
        `My label “${counted.label}” was a slip: correct it to “${label}”`,
      ),
  );
}
