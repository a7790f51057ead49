// A report's page. Its tables are read from the page itself, so it is one file with no server.
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const pictures = embedded("pictures");

document.querySelectorAll(".cases").forEach((section, place) => {
  const table = new RowTable(section, new SavedTable(section), { prefix: place ? `t${place + 1}.` : "" });
  addEventListener("hashchange", () => table.refresh());
  table.refresh();
});

for (const link of document.querySelectorAll(".to-rows")) {
  link.addEventListener("click", () => setTimeout(() => document.querySelector(".cases").scrollIntoView()));
}

for (const section of document.querySelectorAll(".transcripts")) {
  const box = section.querySelector("input[type=search]"), chip = section.querySelector(".chip");
  const more = section.querySelector(".more"), items = [...section.querySelectorAll(".item")];
  let texts, tag = null, limit = 2 * PAGE_SIZE;
  const textOf = (item) => [...item.querySelectorAll("summary, .entry > *")].map((part) => part.textContent).join(" ");
  const update = () => {
    const matches = matcher(box.value);
    if (box.value) texts ??= items.map(textOf);
    let found = 0;
    items.forEach((item, index) => {
      const wanted = (!tag || item.dataset.tags.split("|").includes(tag)) && (!box.value || matches(texts[index]));
      item.hidden = !wanted || ++found > limit;
    });
    section.querySelector("output").value = `${found.toLocaleString("en")} of ${items.length.toLocaleString("en")}`;
    more.hidden = found <= limit;
  };
  const follow = () => {
    const before = tag;
    tag = address.read().get("tag");
    Object.assign(chip, { hidden: !tag, textContent: `${tag} ×` });
    update();
    if (tag && tag !== before) { section.previousElementSibling.scrollIntoView(); chip.focus({ preventScroll: true }); }
  };
  box.addEventListener("input", () => { limit = 2 * PAGE_SIZE; update(); });
  chip.addEventListener("click", (event) => { event.preventDefault(); address.change({ tag: null }); });
  more.addEventListener("click", () => { limit += 10 * PAGE_SIZE; update(); });
  addEventListener("hashchange", follow);
  follow();
}

for (const transcript of document.querySelectorAll(".transcripts details")) {
  const slider = transcript.querySelector("input[type=range]");
  const update = () => {
    if (!transcript.open) return;
    transcript.querySelectorAll(".entry").forEach((entry, index) => {
      entry.hidden = Boolean(slider) && index + 1 !== slider.valueAsNumber;
      if (entry.hidden) return;
      for (const image of entry.querySelectorAll("img:not([src])")) image.src = pictures[image.dataset.picture];
    });
  };
  transcript.addEventListener("toggle", update);
  slider?.addEventListener("input", update);
  for (const button of transcript.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => { slider.valueAsNumber += Number(button.dataset.step); update(); });
  }
}
