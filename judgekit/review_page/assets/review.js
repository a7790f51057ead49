// The review page: browsing, labelling and agreement. The label view never asks for a verdict.
const session = JSON.parse(document.getElementById("session").textContent);
const token = encodeURIComponent(new URLSearchParams(location.search).get("token"));
const main = document.querySelector("main"), problem = document.getElementById("problem");
const pictureAt = (digest) => `/picture/${digest}?token=${token}`;
const place = (name) => address.read().has(name) ? parseInt(address.read().get(name)) - 1 : null;
const rater = () => address.read().get("rater") || session.rater;

function complain(text) {
  Object.assign(problem, { textContent: text ?? "", hidden: !text });
  // An open row covers the rest of the page.
  (main.querySelector("dialog[open] > header") ?? document.getElementById("top")).after(problem);
}

async function ask(route, body = {}) {
  const request = { file: place("file") ?? 0, against: place("against"), rater: rater(), ...body };
  const response = await fetch(`/api/${route}?token=${token}`, {
    method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request),
  }).catch(() => { throw new Error("The server does not answer. Start judgekit review again, and open the URL that it prints."); });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function save(label) {
  try {
    const found = await ask("label", label);
    complain(null);
    return found;
  } catch (error) {
    complain(`Not saved. ${error.message}`);
    return null;
  }
}

// The buttons for one metric's levels, or a box for a number if the levels are many.
function drawChoices(question, choose) {
  if (question.choices.length) {
    return make("div", { class: "choices" }, question.choices.map((choice) =>
      make("button", { type: "button", "aria-pressed": "label" in question && String(question.label === choice.label), onclick: () => choose(choice.label) },
        make("kbd", null, choice.key), " ", choice.name !== choice.key && make("b", null, choice.name), choice.meaning && make("small", null, choice.meaning))));
  }
  const box = make("input", { type: "number", step: "any", required: true, value: question.label, "aria-label": `Your grade, ${question.range}`, placeholder: question.range });
  return make("form", { class: "choices", onsubmit: (event) => { event.preventDefault(); choose(box.valueAsNumber); } }, box, make("button", null, "Save"));
}

function browseView(root) {
  const status = make("p", { class: "note muted", role: "status" }), holder = make("section", { class: "cases" });
  let opened, timer;
  const give = async (row, question, changes) => {
    const { metric, label, note } = Object.assign(question, changes);
    if (await save({ row: row.row, metric, label, note })) await table.refresh({ again: true });
  };
  const table = new RowTable(holder, {
    pictureAt,
    async query(view) {
      const found = await ask("query", view);
      status.hidden = !(status.textContent = found.loading ? `Still reading: the figures are of the first ${found.total.toLocaleString("en")} rows.` : found.problems.join(" "));
      clearTimeout(timer);
      if (found.loading) timer = setTimeout(() => root.isConnected && table.refresh({ again: true, keepRow: true }), 700);
      return found;
    },
    row: (index) => ask("row", { index }),
  }, {
    extras(row) {
      opened = row;
      return (row.questions ?? []).map((question) => make("div", { class: "own-label" },
        make("span", { class: "detail" }, `Your label for ${question.metric} (not blind)`),
        drawChoices(question, (label) => give(row, question, { label: label === question.label ? null : label })),
        make("input", { value: question.note, placeholder: "A note", "aria-label": `Your note on ${question.metric}`, onchange: (event) => give(row, question, { note: event.target.value }) })));
    },
  });
  fill(root, status, holder);
  return {
    refresh: () => table.refresh(),
    key(key) {
      const question = table.dialog.open && opened.questions?.[0];
      const choice = question && question.choices.find((each) => each.key === key);
      if (choice) give(opened, question, { label: choice.label });
      else if (key === "/" && !table.dialog.open) table.search.focus();
      else return false;
      return true;
    },
  };
}

function labelView(root) {
  // What can be undone survives a reload, and not a look at the verdicts.
  const undoable = JSON.parse(sessionStorage.getItem("undo") ?? "[]");
  let task, note, busy = false, saved = "";
  const remember = () => sessionStorage.setItem("undo", JSON.stringify(undoable));
  const act = async (label, after) => {
    if (busy) return; // A key pressed before the next row is in view would label it unseen.
    busy = true;
    const found = await save({ ...label, blind: true });
    busy = false;
    if (found) { after(); remember(); draw(found); }
  };
  const give = (changes) => {
    const label = task && { row: task.row, metric: task.metric, note: note.value, rater: rater(), file: place("file") ?? 0 };
    if (label) act({ ...label, ...changes }, () => { undoable.push(label); saved = changes.skipped ? "Skipped." : "Saved."; });
  };
  const undo = () => undoable.length && act(undoable.at(-1), () => { undoable.pop(); saved = "Undone."; });
  const load = async (how) => draw(await ask("task", how));
  const button = (text, key, onclick, disabled) => make("button", { type: "button", onclick, disabled }, text, key && [" ", make("kbd", null, key)]);

  function draw(found) {
    task = found.task;
    note = make("textarea", {
      rows: 2, placeholder: "A note, saved with the label (n)", "aria-label": "A note",
      onkeydown: (event) => { if (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey)) { event.preventDefault(); note.blur(); } },
    }, task?.note);
    const progress = make("div", { class: "tools" },
      make("progress", { max: found.sample, value: found.done, "aria-label": "Rows labelled" }),
      make("span", { role: "status" }, `${found.done} of ${found.sample} labelled${found.skipped ? `, ${found.skipped} skipped` : ""}. ${saved}`),
      make("label", { style: "margin-left: auto" }, "Rater ", make("input", { value: rater(), size: 10, onchange: (event) => address.change({ rater: event.target.value.trim() }) })));
    const undoing = button("Undo", "u", undo, !undoable.length);
    const body = task ? [
      make("div", null, drawRow(task.view, pictureAt)),
      make("div", { class: "asking" },
        make("h2", null, task.metric, task.place && make("span", { class: "detail" }, ` (${task.place})`)),
        task.summary && make("p", null, task.summary),
        drawChoices(task, (label) => give({ label })), note,
        make("div", { class: "tools" }, button("Skip", "s", () => give({ skipped: true })), undoing),
        task.guide && make("details", null, make("summary", null, "The rubric in full"), make("p", null, task.guide))),
    ] : make("div", null,
      make("h2", null, found.undrawn ? "This round is done" : "Every row has been drawn"),
      make("div", { class: "tools" },
        make("a", { class: "chip", href: linkTo({ view: "agreement" }) }, "See the agreement"),
        found.undrawn > 0 && button(`Label ${found.undrawn} more`, "", () => load({ more: true })),
        found.skipped > 0 && button(`Return to the ${found.skipped} skipped`, "", () => load({ skipped: true })), undoing));
    fill(root, make("div", { class: "task" }, progress, body));
    scrollTo(0, 0);
    root.querySelector("input[type=number]")?.focus({ preventScroll: true });
  }

  fill(root, make("p", { class: "note muted" }, "Choosing the rows…"));
  return {
    refresh: () => load(),
    key(key) {
      const choice = task?.choices.find((each) => each.key === key);
      const action = choice ? () => give({ label: choice.label }) : { s: () => give({ skipped: true }), u: undo, n: () => note.focus() }[key];
      action?.();
      return Boolean(action);
    },
  };
}

function agreementView(root) {
  const tones = { good: "good", poor: "bad" };
  return {
    async refresh() {
      fill(root, make("p", { class: "note muted" }, "Working it out…"));
      const { metrics } = await ask("agreement");
      fill(root, metrics.length ? [
        metrics.map(({ metric, status, summary }) => [
          make("h2", null, metric),
          summary.map((text, line) => make("p", { class: `note ${line ? "" : tones[status] ?? "warning"}` }, text))]),
        make("div", { class: "tools" },
          make("a", { class: "chip", href: linkTo({ filter: "people|is|disagree" }) }, "Read the disagreements and the raters' notes"),
          make("a", { class: "chip", href: linkTo({ view: "label" }) }, "Label more")),
        make("p", { class: "note muted" }, `For the whole report, run: judgekit calibrate ${session.files[place("file") ?? 0]}`),
      ] : make("p", { class: "note" }, "No row has been labelled blind yet. ", make("a", { href: linkTo({ view: "label" }) }, "Label some"), "."));
    },
  };
}

// A link to another view of this file, by the same rater.
function linkTo(state) {
  const now = address.read(), kept = { file: now.get("file"), rater: now.get("rater"), ...state };
  return `#${new URLSearchParams(Object.entries(kept).filter(([, value]) => value))}`;
}

function drawNavigation(view) {
  const file = place("file") ?? 0, against = place("against");
  const link = (text, state, current) => make("a", { href: linkTo(state), "aria-current": current && "page" }, text);
  fill(document.getElementById("files"), session.files.map((name, at) => link(name, { file: at + 1, view: view !== "browse" && view }, at === file)));
  const others = session.files.map((name, at) => at !== file && link(
    session.files.length > 2 ? `Beside ${name}` : "Side by side",
    { file: Math.max(at, file) + 1, against: Math.min(at, file) + 1 }, at === against));
  fill(document.getElementById("views"),
    link("Browse", {}, view === "browse" && against === null), others,
    link("Label", { view: "label" }, view === "label"), link("Agreement", { view: "agreement" }, view === "agreement"));
  document.title = `${session.files[file] ?? ""} – judgekit review`;
}

const VIEWS = new Map([["browse", browseView], ["label", labelView], ["agreement", agreementView]]);
let current = {};

function route() {
  const name = VIEWS.has(address.read().get("view")) ? address.read().get("view") : "browse";
  const key = JSON.stringify([name, place("file"), place("against"), rater()]);
  if (key !== current.name) {
    if (name !== "label" || current.name) sessionStorage.removeItem("undo");
    const root = make("div");
    fill(main, root);
    current = { name: key, view: VIEWS.get(name)(root) };
    drawNavigation(name);
  }
  complain(null);
  current.view.refresh();
}

addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => { event.preventDefault(); complain(event.reason.message); });
addEventListener("keydown", (event) => {
  const typingNumber = event.target.type === "number" && /^[sun]$/.test(event.key);
  if ((isShortcut(event) || typingNumber) && !event.repeat && current.view.key?.(event.key)) event.preventDefault();
});
route();
