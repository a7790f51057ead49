// The review page: browsing, labelling and agreement. The label view never asks for a verdict.
const session = JSON.parse(document.getElementById("session").textContent);
const token = encodeURIComponent(new URLSearchParams(location.search).get("token"));
const main = document.querySelector("main"), problem = document.getElementById("problem");
const pictureAt = (digest) => `/picture/${digest}?token=${token}`;
const place = (name) => address.read().has(name) ? parseInt(address.read().get(name)) - 1 : null;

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

// One at a time, so that a note never overtakes the label that follows it.
let saving = Promise.resolve();
function save(label) {
  saving = saving.then(() => ask("label", label)).then(
    (found) => { complain(null); return found; },
    (error) => { complain(`Not saved. ${error.message}`); return null; });
  return saving;
}

function browseView(root) {
  const status = make("p", { class: "note muted", role: "status" }), holder = make("section", { class: "cases" }), verdict = make("div");
  let opened, timer;
  const give = async (row, question, changes) => {
    const { metric, label, note } = question;
    if (await save({ action: "remark", row: row.row, metric, label, note, ...changes })) await table.refresh({ again: true });
  };
  const table = new RowTable(holder, {
    pictureAt,
    async query(view) {
      const found = await ask("query", view).catch((error) => { holder.hidden = !table.found; throw error; });
      holder.hidden = false;
      fill(verdict, drawComparison(found));
      status.hidden = !(status.textContent = found.loading ? `Still reading: the figures are of the first ${found.total.toLocaleString("en")} rows.` : found.problems.join(" "));
      clearTimeout(timer);
      if (found.loading) timer = setTimeout(() => root.isConnected && table.refresh({ again: true, keepRow: true }), 700);
      return found;
    },
    row: (row) => ask("row", { row }),
    explain: (found) => drawTerms(found.terms),
  }, {
    extras(row) {
      opened = row;
      return (row.questions ?? []).map((question) => drawOwnLabel(question, (changes) => give(row, question, changes)));
    },
  });
  fill(root, status, verdict, holder);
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

function agreementView(root) {
  const tones = { good: "good", poor: "bad" };
  return {
    async refresh() {
      fill(root, make("p", { class: "note muted" }, "Working it out…"));
      const { metrics, terms } = await ask("agreement");
      fill(root, metrics.length ? [
        metrics.map(({ metric, status, summary }) => [
          make("h2", null, metric),
          summary.map((text, line) => make("p", { class: `note ${line ? "" : tones[status] ?? "warning"}` }, text))]),
        drawTerms(terms),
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
  fill(document.getElementById("files"), session.files.map((name, at) => link(name, { file: at + 1, view: (view !== "browse" || session.rater) && view }, at === file)));
  const others = session.files.map((name, at) => at !== file && link(
    session.files.length > 2 ? `Beside ${name}` : "Side by side",
    { file: Math.max(at, file) + 1, against: Math.min(at, file) + 1 }, at === against));
  fill(document.getElementById("views"),
    link("Browse", { view: session.rater && "browse" }, view === "browse" && against === null), others,
    link("Label", { view: "label" }, view === "label"), link("Agreement", { view: "agreement" }, view === "agreement"));
  document.title = `${session.files[file] ?? ""} – judgekit review`;
}

const VIEWS = new Map([["browse", browseView], ["label", (root) => new LabelView(root)], ["agreement", agreementView]]);
let current = {};

function route() {
  const name = VIEWS.has(address.read().get("view")) ? address.read().get("view") : session.rater && !location.hash.replace(/^#(rater=[^&]*)?$/, "") ? "label" : "browse";
  const key = JSON.stringify([name, place("file"), place("against"), rater()]);
  if (key !== current.name) {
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
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if ((isShortcut(event) || typingNumber) && !event.repeat && current.view.key?.(event.key)) event.preventDefault();
});
route();
