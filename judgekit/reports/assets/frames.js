// The steps of a game in an open row. Only the one in view is drawn, since there may be thousands.

export function drawFrames(title, frames, pictureAt) {
  const frame = make("div", { class: "said" });
  const show = () => {
    const { label, parts } = frames[slider.valueAsNumber - 1];
    const drawn = parts.map((part) => drawPart(part, pictureAt));
    fill(frame, make("b", null, label), drawn);
  };
  const range = { type: "range", min: 1, max: frames.length, value: 1 };
  const slider = make("input", { ...range, "aria-label": "Step", oninput: show });
  const button = (text, label, by) => {
    const onclick = () => {
      slider.valueAsNumber += by;
      show();
    };
    return make("button", { type: "button", "aria-label": label, onclick }, text);
  };
  show();
  const controls = [button("←", "Previous step", -1), slider, button("→", "Next step", 1)];
  return [
    make("h3", null, title),
    make("div", { class: "frames" }, make("div", { class: "stepper" }, controls), frame),
  ];
}
