// A sortable table that shows its first rows, and more on request.

const ROW_INCREMENT = 50;
const collator = new Intl.Collator("en", { numeric: true });

// A column is { label, field, format?, render?, className? }. Without `format`, it holds text.
// Returns setRows(rows, { isPinned, footer }): pinned rows come first in any order, and the footer is a total.
function createTable(container, { columns, sortField, initialRowCount = 10, emptyText }) {
  let state = { rows: [] };
  let sortColumn = columns.find((column) => column.field === sortField);
  let isAscending = false;

  const getClassName = (column) => `${column.format ? "" : "text"} ${column.className ?? ""}`;
  const headings = columns.map((column) => {
    const onclick = () => {
      isAscending = column === sortColumn ? !isAscending : !column.format;
      sortColumn = column;
      renderRows();
    };
    const button = createElement("button", { onclick }, column.label);
    return createElement("th", { scope: "col", className: getClassName(column) }, button);
  });
  const body = createElement("tbody");
  const foot = createElement("tfoot");
  const status = createElement("span", { role: "status" });
  const moreButton = createElement("button", { className: "link more" }, "Show more");
  moreButton.onclick = () => {
    state.rowCount += ROW_INCREMENT;
    renderRows();
  };
  const head = createElement("thead", {}, createElement("tr", {}, ...headings));
  container.replaceChildren(
    createElement("div", { className: "scroll" }, createElement("table", {}, head, body, foot)),
    createElement("p", { className: "note" }, status, " ", moreButton),
  );

  function compareRows(first, second) {
    const [a, b] = [first[sortColumn.field], second[sortColumn.field]];
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "number" ? a - b : collator.compare(a, b)) * (isAscending ? 1 : -1);
  }

  function createRow(row) {
    const cells = columns.map((column, index) => {
      const content = column.render?.(row) ?? column.format?.(row[column.field]) ?? row[column.field] ?? "";
      const properties = { className: getClassName(column), ...(index === 0 && { scope: "row" }) };
      return createElement(index === 0 ? "th" : "td", properties, content);
    });
    return createElement("tr", {}, ...cells);
  }

  function renderRows() {
    const { rows, rowCount, isPinned, footer } = state;
    const sorted = [...rows].sort((a, b) => isPinned(b) - isPinned(a) || compareRows(a, b));
    body.replaceChildren(...sorted.slice(0, rowCount).map(createRow));
    foot.replaceChildren(...(footer ? [createRow(footer)] : []));
    headings.forEach((heading, index) => {
      if (columns[index] !== sortColumn) heading.removeAttribute("aria-sort");
      else heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    });
    moreButton.hidden = rows.length <= rowCount;
    const shownText = moreButton.hidden ? "" : `Showing ${formatNumber(rowCount)} of ${formatNumber(rows.length)}.`;
    status.textContent = rows.length ? shownText : emptyText;
  }

  return function setRows(rows, { isPinned = () => false, footer } = {}) {
    state = { rows, isPinned, footer, rowCount: initialRowCount };
    renderRows();
  };
}
