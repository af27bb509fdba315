// Display formats, as in formatting.py, and DOM construction. Text enters the DOM only as text nodes.

const MISSING = "–";

function createFormat(options) {
  const { format } = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options });
  return (value) => (value === null ? MISSING : format(value).replace("-", "−"));
}

const formatNumber = createFormat({ maximumFractionDigits: 0 });
const formatCents = createFormat({ minimumFractionDigits: 2 });
const formatPercent = createFormat({ style: "percent", minimumFractionDigits: 1 });
const monthFormat = new Intl.DateTimeFormat("en-US", { month: "short", year: "numeric", timeZone: "UTC" });

// `month` is "YYYY-MM".
function formatMonth(month) {
  return month === null ? MISSING : monthFormat.format(new Date(month));
}

function formatQuarter(month) {
  return `Q${Math.ceil(month.slice(5) / 3)} ${month.slice(0, 4)}`;
}

function formatLabel(code) {
  return Object.hasOwn(payload.labels, code) ? payload.labels[code] : code;
}

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// The children of a <dl>, from [term, text] pairs. A pair without text is left out.
function createDefinitions(entries) {
  const createEntry = ([term, value]) =>
    createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, value));
  return entries.filter(([, value]) => value).map(createEntry);
}
