// Searching for whole words. `review_page/search.py` has the same rules, for the review page.

// Scripts that are written without spaces have no whole words, so their letters are left out.
const LETTER = "(?![\\u0e00-\\u1dff\\u2000-\\u{10ffff}])[\\p{L}\\p{N}]";

/** A test of whether a text holds every word and quoted phrase. `cat*` also finds "category". */
export function matcher(query) {
  const typed = (query.match(/"[^"]+"|[^\s"]+/g) ?? []).map((term) => term.replaceAll('"', ""));
  const patterns = typed.filter((term) => term.trim()).map((term) => patternFor(term.trim()));
  return (text) => patterns.every((pattern) => pattern.test(text));
}

function patternFor(term) {
  const isOpen = term.length > 1 && term.endsWith("*");
  const words = isOpen ? term.slice(0, -1) : term;
  let pattern = words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  if (new RegExp(`^${LETTER}`, "u").test(words)) pattern = `(?<!${LETTER})${pattern}`;
  if (!isOpen && new RegExp(`${LETTER}$`, "u").test(words)) pattern += `(?!${LETTER})`;
  return new RegExp(pattern, "iu");
}
