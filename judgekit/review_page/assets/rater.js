// Who is labelling. A name that was typed is remembered by the browser.

export function rater() {
  const named = address.read().get("rater") || session.rater;
  return named || localStorage.getItem("rater") || session.nameless;
}

export function drawRaterBox() {
  const rename = async (event) => {
    const name = event.target.value.trim();
    try {
      await ask("label", { action: "rename", rater: name, former_name: rater() });
    } catch (error) {
      event.target.value = rater();
      complain(error.message);
      return;
    }
    localStorage.setItem("rater", name);
    address.change({ rater: name });
  };
  const box = make("input", { value: rater(), size: 10, onchange: rename });
  return make("label", { style: "margin-left: auto" }, "Rater ", box);
}
