// What the review page says about its figures.

/** The verdict of `diff` on two files, and its warnings. Nothing for one file. */
export function drawComparison({ verdict, warnings = [] }) {
  if (!verdict) return null;
  return [
    make("p", { class: `note conclusion ${verdict.tone}` }, verdict.text),
    warnings.map((text) => make("p", { class: "note warning" }, text)),
  ];
}

/** Each term with its meaning. */
export function drawTerms(terms) {
  const lines = Object.entries(terms).map(([term, meaning]) =>
    make("div", null, make("dt", null, term), " ", make("dd", null, meaning)),
  );
  return make("dl", { class: "terms" }, lines);
}
