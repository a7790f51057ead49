// A report's page. Its tables are read from the page itself, so it is one file with no server.
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const pictures = embedded("pictures");

function tableSource(section) {
  const titles = [...section.querySelectorAll("th")].map((cell) => cell.textContent);
  const rows = [...section.querySelectorAll("tbody tr")].map((line, index) => ({ index, all: [...line.cells].map((cell) => cell.textContent) }));
  const number = (text) => Number(text.replaceAll(",", "").match(/^\S+(?=$| \[)/)?.[0]);
  const columns = titles.map((title, place) => {
    const distinct = [...new Set(rows.map((row) => row.all[place]))];
    const numeric = distinct.every((text) => ["", "–", "unscored"].includes(text) || !isNaN(number(text)));
    const few = distinct.length <= (numeric ? 12 : 50) && distinct.every((text) => text.length <= 60);
    return { key: title, title, place, numeric, options: few ? distinct.sort() : null };
  });
  const column = (key) => columns.find((each) => each.key === key);
  const tests = {
    is: (wanted) => (text) => text === wanted,
    has: matcher,
    min: (wanted) => (text) => number(text) >= Number(wanted),
    max: (wanted) => (text) => number(text) <= Number(wanted),
    below: (wanted) => (text) => number(text) < Number(wanted),
  };
  const alphabetical = new Intl.Collator(undefined, { numeric: true }).compare;
  let views;
  return {
    pictureAt: (digest) => pictures[digest],
    query({ q, filters, sort, descending, page, columns: chosen }) {
      const matches = matcher(q), by = column(sort), sign = descending ? -1 : 1;
      let found = rows.filter((row) => !q || matches(row.all.join("\n")));
      for (const [key, operator, wanted] of filters) {
        const test = tests[operator](wanted), place = column(key)?.place;
        found = found.filter((row) => test(row.all[place] ?? ""));
      }
      const order = (a, b) => by.numeric ? isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) : sign * alphabetical(a, b);
      if (by) found.sort((a, b) => order(a.all[by.place], b.all[by.place]));
      const listed = columns.map((each) => ({ ...each, shown: !chosen.length || chosen.includes(each.key) }));
      const cells = (row) => row.all.filter((_, place) => listed[place].shown);
      const shown = found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
      return { total: rows.length, matched: found.length, columns: listed, rows: shown.map((row) => ({ key: String(row.index + 1), cells: cells(row) })) };
    },
    row(key) {
      const index = key - 1;
      views ??= section.dataset.views ? embedded(section.dataset.views) : [];
      const fields = rows[index]?.all.map((text, place) => [titles[place], text]).filter(([, text]) => text);
      return views[index] ?? (fields && { views: [{ title: fields[0]?.[1], sections: [], verdicts: [], fields }] });
    },
  };
}

document.querySelectorAll(".cases").forEach((section, place) => {
  const table = new RowTable(section, tableSource(section), { prefix: place ? `t${place + 1}.` : "" });
  addEventListener("hashchange", () => table.refresh());
  table.refresh();
});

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
