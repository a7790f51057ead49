// The source of a `RowTable` in a saved page. It reads the rows from the page itself, by the rules
// that `review_page/listing.py` has for the review page.

const naturally = new Intl.Collator("en", { numeric: true }).compare;
const COMPARE = {
  min: (number, limit) => number >= limit,
  max: (number, limit) => number <= limit,
  below: (number, limit) => number < limit,
  above: (number, limit) => number > limit,
};
const DETAILS = "Claims and other details";

/** The number in a cell, which may have commas, and an interval after it. */
function numberIn(text) {
  const figure = text.trim().replace(/ \[.*\]$/, "");
  const hasCommas = /^[-+]?\d{1,3}(,\d{3})+(\.\d*)?$/.test(figure);
  return figure ? Number(hasCommas ? figure.replaceAll(",", "") : figure) : Number.NaN;
}

function mostlyNumbers(cells, worth) {
  const numbers = cells.filter((text) => !Number.isNaN(worth(text))).length;
  return numbers > 0 && 2 * numbers >= cells.length;
}

function verdictText(verdict) {
  const { name, grade, reason, evidence, raw, notes = [], parts = [] } = verdict;
  return [name, grade, reason, evidence, raw, ...notes, ...parts.map(verdictText)].join("\n");
}

function partText(part) {
  if (part.call) return `\n${part.call}(${part.arguments.replace(/\\[nt]/g, " ")})\n`;
  // The pieces of a marked text follow one another with no gap.
  return part.block ? `\n${part.text}\n` : (part.text ?? "");
}

/** All that an open row shows, as pairs of a heading and a text. */
function* textsOf(row) {
  for (const view of row.views) {
    for (const { title, items } of view.sections) {
      for (const item of items) yield [title, item.parts.map(partText).join("").trim()];
    }
    // A verdict's own name is the same in every row, so to find it would be to find them all.
    for (const verdict of view.verdicts) yield [DETAILS, verdictText({ ...verdict, name: "" })];
    yield* view.fields;
  }
}

export class SavedTable {
  constructor(section) {
    this.titles = [...section.querySelectorAll("th")].map((cell) => cell.textContent);
    this.lines = [...section.querySelectorAll("tbody tr")].map((line) =>
      [...line.cells].map((cell) => cell.textContent),
    );
    this.views = section.dataset.views ? embedded(section.dataset.views) : [];
    this.levels = new Map(Object.entries(JSON.parse(section.dataset.levels ?? "{}")));
    const behind = this.textsBehind();
    this.searched = [...behind.values()];
    this.columns = this.titles.map((title, place) => {
      const cells = this.lines.map((line) => line[place]);
      return this.column(title, cells, true);
    });
    for (const [title, cells] of behind) {
      if (title && !this.titles.includes(title))
        this.columns.push(this.column(title, cells, false));
    }
  }

  /** By heading, each row's text that only opening it shows. */
  textsBehind() {
    const found = new Map();
    this.views.forEach((row, index) => {
      for (const [title, text] of textsOf(row)) {
        if (!found.has(title)) found.set(title, Array(this.lines.length).fill(""));
        const cells = found.get(title);
        cells[index] = `${cells[index]}\n${text}`.trim();
      }
    });
    return found;
  }

  column(title, cells, isListed) {
    const levels = new Map(Object.entries(this.levels.get(title) ?? {}));
    const worth = (text) => levels.get(text) ?? numberIn(text);
    const filled = cells.filter(Boolean);
    const numeric = mostlyNumbers(filled, worth) || mostlyNumbers([...new Set(filled)], worth);
    const comesLast = (text) => (numeric ? Number.isNaN(worth(text)) : !text);
    const order = (a, b, sign) => {
      if (comesLast(a) || comesLast(b)) return comesLast(a) - comesLast(b);
      return sign * (numeric ? worth(a) - worth(b) : naturally(a, b));
    };
    const distinct = [...new Set(cells)];
    const few = distinct.length <= (numeric ? 12 : 50) && distinct.every((t) => t.length <= 60);
    const options = few ? distinct.sort((a, b) => order(a, b, 1)) : null;
    return { key: title, title, numeric, options, isListed, cells, worth, order };
  }

  pictureAt(digest) {
    return pictures[digest];
  }

  /** A test of whether a row, given by its index, passes a filter. */
  test([key, operator, wanted]) {
    const column = this.columns.find((each) => each.key === key);
    if (!column || operator === "within") return () => false;
    const { cells, worth } = column;
    if (operator === "has") {
      const matches = matcher(wanted);
      return (row) => matches(cells[row]);
    }
    if (operator === "is") {
      const number = column.numeric ? numberIn(wanted) : Number.NaN;
      return (row) => cells[row] === wanted || numberIn(cells[row]) === number;
    }
    return (row) => COMPARE[operator](worth(cells[row]), worth(wanted));
  }

  matching(query, filters) {
    let rows = [...this.lines.keys()];
    const choices = new Map();
    for (const filter of filters) {
      const [key, operator] = filter;
      if (isChoice(operator)) choices.set(key, [...(choices.get(key) ?? []), this.test(filter)]);
      else rows = rows.filter(this.test(filter));
    }
    for (const tests of choices.values()) {
      rows = rows.filter((row) => tests.some((test) => test(row)));
    }
    if (!query) return rows;
    const matches = matcher(query);
    const textOf = (row) => [...this.lines[row], ...this.searched.map((cells) => cells[row])];
    return rows.filter((row) => matches(textOf(row).join("\n")));
  }

  query({ q, filters, sort, descending, page, columns: chosen }) {
    const found = this.matching(q, filters);
    const by = this.columns.find((each) => each.key === sort);
    if (by) found.sort((a, b) => by.order(by.cells[a], by.cells[b], descending ? -1 : 1));
    const isShown = (column) => (chosen.length ? chosen.includes(column.key) : column.isListed);
    const shown = this.columns.filter(isShown);
    return {
      total: this.lines.length,
      matched: found.length,
      columns: this.columns.map((column) => {
        const { key, title, numeric, options } = column;
        return { key, title, numeric, options, shown: isShown(column) };
      }),
      rows: found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map((row) => ({
        key: String(row + 1),
        cells: shown.map((column) => column.cells[row]),
      })),
    };
  }

  row(key) {
    const line = this.lines[key - 1];
    if (!line) return null;
    const fields = line.map((text, place) => [this.titles[place], text]).filter(([, text]) => text);
    const plain = { title: fields[0]?.[1], sections: [], verdicts: [], fields };
    return this.views[key - 1] ?? { views: [plain] };
  }
}
