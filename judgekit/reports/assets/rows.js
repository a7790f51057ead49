"use strict";
// The table of rows and the view of one row. Reports and the review page both draw with these.
// Users' text only ever becomes text nodes and attribute values.

const PAGE_SIZE = 100;

function make(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value || value === 0 || value === "") node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

// The whole state of a page is in its address, so that links and Back work.
const address = {
  read: () => new URLSearchParams(location.hash.slice(1)),
  with(changes) {
    const state = address.read();
    for (const [name, value] of Object.entries(changes)) {
      state.delete(name);
      for (const each of [value].flat()) if (each || each === 0) state.append(name, each);
    }
    return `#${state}`;
  },
  change(changes, { replace = false } = {}) {
    history[replace ? "replaceState" : "pushState"](null, "", address.with(changes));
    dispatchEvent(new HashChangeEvent("hashchange"));
  },
};

const isTyping = (event) => event.target.matches("input, textarea, select");
const isShortcut = (event) => !(isTyping(event) || event.ctrlKey || event.metaKey || event.altKey);

function drawPart(part, pictureAt) {
  if (part.picture) return make("img", { src: pictureAt(part.picture), alt: "A picture in this message" });
  if (part.call) return make("div", { class: "call" }, make("b", null, part.call), `(${part.arguments})`);
  if (part.mark) return make("mark", { class: part.mark, title: part.note }, part.text);
  return part.block ? make("div", { dir: "auto" }, part.text) : part.text;
}

function drawVerdict(verdict) {
  return make("div", { class: "verdict" },
    make("b", null, verdict.name),
    make("span", { class: `grade ${verdict.unscored ? "unscored" : ""}` }, verdict.grade),
    verdict.notes && make("p", { class: "detail" }, verdict.notes.join("; ")),
    verdict.reason && make("p", { dir: "auto" }, verdict.reason),
    verdict.evidence && make("blockquote", { dir: "auto" }, verdict.evidence),
    verdict.raw && make("pre", null, `Its reply: ${verdict.raw}`),
    (verdict.parts ?? []).map(drawVerdict));
}

function drawGrades(view) {
  return view.verdicts.map((each) => [" ", make("span", { class: `grade ${each.unscored ? "unscored" : ""}` }, `${each.name}: ${each.grade}`)]);
}

function drawRow(view, pictureAt, titled = false) {
  const sections = view.sections.map(({ title, kind, items, claims, folded = 0 }) => {
    if (kind === "frames") return drawFrames(title, items, pictureAt);
    // A long passage scrolls, and so has to be within the keyboard's reach.
    const said = items.map((item) => make("div", { class: `said ${item.role}${item.fault ? " wrong" : ""}`, "data-step": item.step, tabindex: (kind === "texts" || item.role === "tool") && 0 },
      item.label && make("b", null, item.label),
      make("div", { dir: "auto" }, item.parts.length
        ? item.parts.map((part) => drawPart(part, pictureAt))
        : make("i", { class: "detail" }, "(empty)")),
      item.fault && make("p", { class: "fault", dir: "auto" }, `Wrong: ${item.fault}`)));
    const earlier = folded && make("details", null, make("summary", null, `${folded} earlier message${folded > 1 ? "s" : ""}`), said.slice(0, folded));
    return [title && make("h3", null, title), make("div", { class: kind }, earlier, said.slice(folded)), make("div", { class: "claims" }, claims.map(drawVerdict))];
  });
  const fields = make("dl", null, view.fields.map(([name, text]) =>
    [make("dt", null, name), make("dd", { dir: "auto" }, text)]));
  const [main, side] = sections.length ? [sections, view.fields.length > 0 && fields] : [fields, null];
  return make("article", { class: "row" },
    make("div", null, titled && make("h2", null, view.title), make("p", { class: "grades" }, drawGrades(view)), main),
    make("aside", null, view.verdicts.map(drawVerdict), side));
}

// A source has `query(view)`, `row(key)` and `pictureAt(digest)`. `prefix` keeps one table's part
// of the address apart from another's. `extras(row)` may add to an open row.
class RowTable {
  constructor(root, source, { prefix = "", extras = () => null } = {}) {
    Object.assign(this, { root, source, prefix, extras, turn: 0 });
    this.search = make("input", {
      type: "search", placeholder: "Search the rows", "aria-label": "Search the rows",
      oninput: () => this.change({ q: this.search.value, page: 0 }, { replace: Boolean(this.state.q) }),
    });
    this.count = make("output", { "aria-live": "polite" });
    this.parts = Object.fromEntries(["figures", "facets", "controls", "chips", "pager"].map(
      (name) => [name, make("div", { class: name === "facets" ? name : name === "figures" ? null : "tools" })]));
    this.table = make("table");
    this.dialog = make("dialog", {
      "aria-label": "One row", tabindex: -1,
      oncancel: (event) => { event.preventDefault(); this.change({ row: null }); },
      onclick: (event) => event.target === this.dialog && event.offsetX < 0 && this.change({ row: null }),
      onkeydown: (event) => {
        const step = isShortcut(event) && { j: 1, k: -1, ArrowRight: 1, ArrowLeft: -1 }[event.key];
        if (step) this.step(step);
      },
    });
    const { figures, facets, controls, chips, pager } = this.parts;
    fill(root, figures, facets, make("div", { class: "tools" }, this.search, controls, this.count), chips,
      make("div", { class: "scroll" }, this.table), pager, this.dialog);
  }

  get state() {
    const all = address.read(), get = (name) => all.get(this.prefix + name);
    const filters = all.getAll(`${this.prefix}filter`).flatMap((text) => {
      const found = text.match(/^(.*?)\|(is|within|has|min|max|below|above)\|(.*)$/s);
      return found ? [found.slice(1)] : [];
    });
    return {
      q: get("q") ?? "", filters, sort: get("sort"), descending: get("order") === "down",
      page: Math.max(0, parseInt(get("page")) || 0), columns: all.getAll(`${this.prefix}column`),
      row: get("row"),
    };
  }

  prefixed(changes) {
    return Object.fromEntries(Object.entries(changes).map(([name, value]) => [this.prefix + name, value || null]));
  }

  change(changes, how) { address.change(this.prefixed(changes), how); }

  filter(filters) { this.change({ filter: [...new Set(filters.map((each) => each.join("|")))], page: 0 }); }

  async refresh({ again = false, keepRow = false } = {}) {
    const turn = ++this.turn, { row, ...view } = this.state, key = JSON.stringify(view);
    if (again || key !== this.drawn) {
      const found = await this.source.query(view);
      if (turn !== this.turn) return;
      [this.found, this.drawn] = [found, key];
      this.draw(view, found);
    }
    if (keepRow && row === this.opened) return;
    const opened = row === null ? null : await this.source.row(row);
    if (turn === this.turn) this.open(row, opened);
  }

  draw(view, found) {
    const { figures, facets, chips, pager } = this.parts;
    const titles = Object.fromEntries(found.columns.map((column) => [column.key, column.title]));
    const shown = found.columns.filter((column) => column.shown);
    const focused = this.root.contains(document.activeElement) && document.activeElement.dataset.focus;
    if (this.search.value !== view.q) this.search.value = view.q;
    this.count.value = `${found.matched.toLocaleString("en")} of ${found.total.toLocaleString("en")}`;
    fill(figures, found.figures && make("dl", { class: "tiles" }, found.figures.map((tile) =>
      make("div", null, make("dt", null, tile.label), make("dd", null, tile.value), make("dd", { class: "detail" }, tile.detail)))), this.source.explain?.(found));
    fill(facets, (found.charts ?? []).map((chart) => make("div", null, make("h3", null, chart.title), chart.bars.map((bar) =>
      make("button", {
        type: "button", style: `--share: ${100 * bar.length}%`, "data-focus": `${chart.title} ${bar.label}`,
        "aria-pressed": String(hasFilter(view.filters, bar.filter)),
        disabled: !bar.filter, onclick: () => this.filter(toggled(view.filters, bar.filter)),
      }, make("span", null, bar.label), make("span", { class: "number" }, bar.count.toLocaleString("en")))))));
    this.drawControls(view, found.columns);
    fill(chips, view.filters.map(([key], place) =>
      make("button", { type: "button", class: "chip", title: "Remove this filter", onclick: () => { this.search.focus(); this.filter(view.filters.toSpliced(place, 1)); } },
        `${describeFilter(view.filters, place, titles[key] ?? key)} ×`)));
    const heading = (column) => make("th", { scope: "col", "aria-sort": view.sort === column.key && (view.descending ? "descending" : "ascending") },
      make("button", {
        type: "button", "data-focus": `sort ${column.key}`,
        onclick: () => this.change({ sort: column.key, order: view.sort === column.key && !view.descending && "down", page: 0 }),
      }, column.title));
    const line = ({ key, cells }) => make("tr", {
      class: "item", onclick: (event) => !event.target.closest("a") && getSelection().isCollapsed && this.change({ row: key }),
    }, cells.map((text, place) => make("td", { "data-label": shown[place].title, class: text.length > 24 && "long" },
      make("div", { dir: "auto" }, place ? text : make("a", { href: address.with(this.prefixed({ row: key })), "data-focus": `row ${key}` }, text || "(open)")))));
    fill(this.table, make("thead", null, make("tr", null, shown.map(heading))), make("tbody", null, found.rows.map(line)));
    const first = view.page * PAGE_SIZE, turnTo = (text, page, disabled) =>
      make("button", { type: "button", disabled, "data-focus": text, onclick: () => { this.change({ page }); this.search.scrollIntoView(); } }, text);
    fill(pager, !found.matched && "No row matches.", (found.matched > PAGE_SIZE || view.page > 0) && [
      turnTo("Previous", view.page - 1, !view.page),
      `Rows ${(first + 1).toLocaleString("en")} to ${(first + found.rows.length).toLocaleString("en")}`,
      turnTo("Next", view.page + 1, first + PAGE_SIZE >= found.matched)]);
    this.focus(focused);
  }

  focus(name) {
    [...this.root.querySelectorAll("[data-focus]")].find((node) => node.dataset.focus === name)?.focus();
  }

  drawControls(view, columns) {
    const options = (chosen) => columns.map((column) => make("option", { value: column.key, selected: column.key === chosen }, column.title));
    const key = JSON.stringify([view.sort, view.descending, columns]);
    if (key === this.controlled) return;
    this.controlled = key;
    const condition = make("span"), picker = make("select", {
      "aria-label": "Filter by", "data-focus": "filter",
      onchange: () => {
        const column = columns.find((each) => each.key === picker.value);
        fill(condition, column && drawCondition(column));
      },
    }, make("option", { value: "" }, "Filter by…"), options());
    const form = make("form", {
      onsubmit: (event) => {
        event.preventDefault();
        this.filter([...this.state.filters, ...filtersIn(form, picker.value)]);
        form.reset(); fill(condition); picker.focus();
      },
    }, picker, condition);
    const sorter = make("select", { "aria-label": "Sort by", "data-focus": "sorter", onchange: () => this.change({ sort: sorter.value, page: 0 }) },
      make("option", { value: "" }, "Sort by…"), options(view.sort));
    const reverser = view.sort && make("button", { type: "button", "aria-label": "Reverse the order", "data-focus": "reverse", onclick: () => this.change({ order: !view.descending && "down" }) }, view.descending ? "↓" : "↑");
    const chooser = make("details", {
      open: this.parts.controls.querySelector("details")?.open,
      onchange: () => this.change({ column: [...chooser.querySelectorAll(":checked")].map((box) => box.value) }),
    }, make("summary", null, "Columns"), make("div", null, columns.map((column) =>
      make("label", null, make("input", { type: "checkbox", value: column.key, checked: column.shown, "data-focus": `column ${column.key}` }), ` ${column.title}`))));
    fill(this.parts.controls, form, sorter, reverser, chooser);
  }

  open(index, row) {
    const { dialog } = this, before = this.opened;
    this.opened = row && index;
    if (!row) {
      if (dialog.open) { dialog.close(); this.focus(`row ${before}`); }
      return;
    }
    const button = (text, label, onclick) => make("button", { type: "button", "aria-label": label, title: label, onclick }, text);
    fill(dialog,
      make("header", null, make("b", null, row.title ?? row.views[0].title),
        button("←", "Previous row (k)", () => this.step(-1)), button("→", "Next row (j)", () => this.step(1)),
        button("Close", "Close (Esc)", () => this.change({ row: null }))),
      this.extras(row),
      make("div", { class: "views" }, row.views.map((view) => drawRow(view, this.source.pictureAt, row.views.length > 1))));
    if (!dialog.open) dialog.showModal();
    dialog.focus();
    if (before === index) return;
    dialog.scrollTop = 0;
    dialog.querySelector(".wrong")?.scrollIntoView({ block: "center" });
  }

  async step(by) {
    const { row, ...view } = this.state, place = this.found.rows.findIndex((each) => each.key === row) + by;
    const page = view.page + (place in this.found.rows ? 0 : by);
    const next = page === view.page ? this.found.rows[place] : page >= 0 && (await this.source.query({ ...view, page })).rows.at(by > 0 ? 0 : -1);
    if (next) this.change({ row: next.key, page }, { replace: true });
  }
}
