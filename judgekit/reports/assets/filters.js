// Choosing and describing filters. A filter is a column's key, an operator and a value.

const OPERATORS = {
  is: "is",
  any: "is any of",
  has: "has",
  below: "is below",
  above: "is above",
  min: "≥",
  max: "≤",
};
const COMPARISONS = ["min", "max", "below", "above"];

/** Several filters of this kind on one column mean any of them. */
export function isChoice(operator) {
  return operator === "is" || operator === "within";
}

export function hasFilter(filters, filter) {
  return filters.some((each) => each.join("|") === filter?.join("|"));
}

/** The filters without that one if they have it, and otherwise with it. */
export function toggled(filters, filter) {
  if (!hasFilter(filters, filter)) return [...filters, filter];
  return filters.filter((each) => !hasFilter([each], filter));
}

/** The words on the chip of one of the filters. */
export function describeFilter(filters, place, title) {
  const [key, operator, value] = filters[place];
  const earlier = filters.slice(0, place).some((each) => each[0] === key && isChoice(each[1]));
  const subject = earlier && isChoice(operator) ? `or ${title}` : title;
  if (operator !== "within") return `${subject} ${OPERATORS[operator]} ${value || "(blank)"}`;
  const [low, high] = value.split("..");
  if (low && high) return `${subject} is ${low} to ${high}`;
  return low ? `${subject} ≥ ${low}` : `${subject} is below ${high}`;
}

/** The controls for a condition on a column. */
export function drawCondition(column) {
  const named = { name: "wanted", "aria-label": "Value" };
  const option = (value, text) => make("option", { value }, text);
  let operators = column.numeric ? [...COMPARISONS, "is"] : ["has", "is"];
  let wanted = make("input", named);
  if (column.options) {
    operators = column.numeric ? ["is", "any", ...COMPARISONS] : ["is", "any", "has"];
    const options = column.options.map((text) => option(text, text || "(blank)"));
    wanted = make("select", named, options);
  }
  const holder = make("span", null, wanted);
  const onchange = (event) => {
    if (!column.options) return;
    wanted.multiple = event.target.value === "any";
    fill(holder, event.target.value === "has" ? make("input", named) : wanted);
  };
  const choices = operators.map((name) => option(name, OPERATORS[name]));
  const condition = { name: "operator", "aria-label": "Condition", onchange };
  return [make("select", condition, choices), " ", holder, " ", make("button", null, "Add")];
}

/** The filters that a form with those controls asks for. */
export function filtersIn(form, key) {
  const fields = new FormData(form);
  const operator = fields.get("operator") === "any" ? "is" : fields.get("operator");
  return fields.getAll("wanted").map((value) => [key, operator, value]);
}
