// The segment switch: a table of the selected cut, and the charts of the selected segment.

async function setUpSegments(section) {
  const [total, ...segments] = await decodeRows(payload.segments);
  total.label = "All customers";
  for (const segment of segments) {
    segment.label = segment.cut === "value_segment" ? formatLabel(segment.name) : segment.name;
  }
  const [cutSelect, segmentSelect] = section.querySelectorAll("select");
  const [forecastFigure, retentionFigure] = section.querySelectorAll("figure");
  const cuts = new Map(segments.map((segment) => [segment.cut, segment.cutLabel]));
  cutSelect.append(...[...cuts].map(([cut, label]) => new Option(label, cut)));
  let selectable = [];

  function showSegment(segment) {
    segmentSelect.selectedIndex = selectable.indexOf(segment);
    const series = segment.getSeries();
    setChart(forecastFigure, buildForecastSpec(payload.segments.forecastSpec, `MRR and forecast: ${segment.label}`, series));
    const rates = series.nrr
      .map((nrr, index) => ({ month: addMonths(index + 1 - series.nrr.length), nrr, grr: series.grr[index] }))
      .filter(({ nrr }) => nrr !== null);
    retentionFigure.hidden = rates.length < 2;
    setChart(retentionFigure, fillSpec(payload.segments.retentionSpec, `NRR and GRR: ${segment.label}`, rates));
  }

  const createSegmentButton = (segment) =>
    createElement("button", { className: "link", onclick: () => showSegment(segment) }, segment.label);
  const list = section.querySelector(".list");
  const setRows = createTable(list, {
    columns: [
      { label: "Segment", field: "label", render: createSegmentButton },
      { label: "ARR", field: "arr", format: formatNumber },
      { label: "NRR", field: "nrr", format: formatPercent },
      { label: "GRR", field: "grr", format: formatPercent },
      { label: "Logo retention", field: "logoRetention", format: formatPercent },
      { label: "Customers", field: "customers", format: formatNumber },
      { label: list.dataset.revenueLabel, field: "revenue", format: formatNumber },
      { label: "Lifetime value", field: "clv", format: formatNumber },
    ],
    sortField: "arr",
    initialRowCount: 15,
    emptyText: "There are no segments.",
  });

  function showCut() {
    const rows = segments.filter((segment) => segment.cut === cutSelect.value);
    selectable = [...rows, total];
    segmentSelect.replaceChildren(...selectable.map((segment) => new Option(segment.label)));
    setRows(rows, { footer: total });
    for (const note of section.querySelectorAll("[data-cut]")) note.hidden = note.dataset.cut !== cutSelect.value;
    section.querySelector(".truncated").hidden = !rows.some((segment) => segment.cutSize > rows.length);
    showSegment(selectable[0]);
  }

  cutSelect.addEventListener("change", showCut);
  segmentSelect.addEventListener("change", () => showSegment(selectable[segmentSelect.selectedIndex]));
  showCut();
}

setUpSegments(document.getElementById("segments"));
