// Draws each figure's Vega-Lite spec when it nears the viewport, at the figure's width, and all of them for print.

const PRINT_WIDTH = 940; // CSS pixels across a printed page, at the zoom in report.css
const NARROW_WIDTH = 420; // CSS pixels, below which a legend has at most two columns
const chartStates = new Map(); // figure -> { spec, width, isNearViewport, embedding }

const tooltip = createElement("dl", { id: "tooltip", role: "tooltip" });

// Replaces Vega's own tooltip, which a modal dialog would cover. `entries` maps each title to its text.
function showTooltip(_handler, event, _item, entries) {
  if (!entries) return tooltip.remove();
  tooltip.replaceChildren(...createDefinitions(Object.entries(entries)));
  (document.querySelector("dialog[open]") ?? document.body).append(tooltip);
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, clientWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, clientHeight - tooltip.offsetHeight - 4)}px`;
}

function fitSpec(spec, width) {
  const { legend } = spec.config;
  const columns = width < NARROW_WIDTH ? Math.min(legend.columns, 2) : legend.columns;
  const config = { ...spec.config, legend: { ...legend, columns } };
  return { ...spec, width, config, title: { ...spec.title, limit: width - 10 } };
}

async function drawChart(figure, width = figure.clientWidth) {
  const state = chartStates.get(figure);
  if (figure.hidden || !width || state.width === width) return;
  state.width = width;
  const spec = fitSpec(state.spec, width);
  // Draws of one figure are chained, so that the latest is the one that stays.
  state.embedding = Promise.resolve(state.embedding).then((previous) => {
    previous?.finalize();
    // With `ast`, Vega interprets expressions, so the content security policy can forbid eval.
    return vegaEmbed(figure, spec, { renderer: "svg", actions: false, ast: true, tooltip: showTooltip });
  });
  await state.embedding;
  figure.classList.add("drawn");
  Object.assign(figure, { role: "img", ariaLabel: spec.title.text }); // Vega resets both
}

const viewportObserver = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      chartStates.get(target).isNearViewport = isIntersecting;
      if (isIntersecting) drawChart(target);
    }
  },
  { rootMargin: "600px" },
);

function redrawVisibleCharts() {
  for (const [figure, state] of chartStates) if (state.isNearViewport) drawChart(figure);
}

function setChart(figure, spec) {
  const state = chartStates.get(figure) ?? {};
  chartStates.set(figure, Object.assign(state, { spec, width: null }));
  viewportObserver.observe(figure);
  if (state.isNearViewport) drawChart(figure);
}

function fillSpec(template, title, values) {
  return { ...template, title: { ...template.title, text: title }, data: { values } };
}

// The ISO date of the month `offset` months after the as-of month.
function addMonths(offset) {
  const date = new Date(payload.asOfMonth);
  date.setUTCMonth(date.getUTCMonth() + offset);
  return date.toISOString().slice(0, 10);
}

// The rows that queries/mrr_forecast.sql gives for the whole business, from a segment's or an account's series.
function buildForecastSpec(template, title, { actual, committed, expected, lower, upper }) {
  const history = actual.map((mrr, index) => ({ month: addMonths(index + 1 - actual.length), actual: mrr }));
  const current = history.at(-1);
  Object.assign(current, { expected: current.actual, lower: current.actual, upper: current.actual });
  const forecast = expected.map((mrr, index) => ({
    month: addMonths(index + 1),
    committed: committed[index],
    expected: mrr,
    lower: lower?.[index],
    upper: upper?.[index],
  }));
  // History starts in the month before the first payment.
  const firstIndex = Math.max(actual.findIndex((mrr) => mrr !== 0) - 1, 0);
  return fillSpec(template, title, [...history.slice(firstIndex), ...forecast]);
}

function drawChartsForPrint() {
  for (const figure of chartStates.keys()) {
    drawChart(figure, Math.floor(PRINT_WIDTH * figure.parentElement.dataset.printShare) - 20);
  }
}

addEventListener("beforeprint", drawChartsForPrint);
addEventListener("afterprint", redrawVisibleCharts);
addEventListener("scroll", () => tooltip.remove(), { capture: true });
addEventListener("resize", redrawVisibleCharts);

for (const figure of document.querySelectorAll("figure[data-spec]")) {
  decodeJson(figure.dataset.spec).then((spec) => setChart(figure, spec));
}
