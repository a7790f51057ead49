"use strict";
const PAGE = 200;
const pictures = JSON.parse(document.getElementById("pictures").textContent);

for (const section of document.querySelectorAll(".searchable")) {
  const box = section.querySelector("input[type=search]");
  const more = section.querySelector(".more");
  const items = [...section.querySelectorAll(".item")];
  let texts, limit = PAGE;
  const textOf = (item) => [...item.children].map((part) => part.textContent).join(" ").toLowerCase();
  const update = () => {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= items.map(textOf);
    let found = 0;
    items.forEach((item, index) => {
      item.hidden = !words.every((word) => texts[index].includes(word)) || ++found > limit;
    });
    section.querySelector("output").value = `${found.toLocaleString()} of ${items.length.toLocaleString()}`;
    more.hidden = found <= limit;
  };
  box.addEventListener("input", () => { limit = PAGE; update(); });
  more.addEventListener("click", () => { limit += 5 * PAGE; update(); });
  update();
}

for (const transcript of document.querySelectorAll("details")) {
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
