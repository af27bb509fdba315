// The account lists, their search and the account view.

const NO_REASON = "None stands out";
const accountDialog = document.getElementById("account-view");

// Every term of `query` must occur in the account's id, name, attributes, products or reasons.
function filterAccounts(accounts, query) {
  const terms = normalizeText(query).split(/\s+/);
  return accounts.filter((account) => terms.every((term) => account.searchText.includes(term)));
}

function normalizeText(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
}

function createAccountButton(account) {
  const button = createElement("button", { className: "link", onclick: () => showAccount(account) }, account.label);
  const id = account.label === account.id ? "" : createElement("small", {}, account.id);
  return createElement("div", {}, button, id);
}

function listValueRanges(account) {
  const [short, long] = payload.horizonLabels;
  return [
    { horizon: short, expected: account.clvShort, lower: account.clvShortLower, upper: account.clvShortUpper },
    { horizon: long, expected: account.clv, lower: account.clvLower, upper: account.clvUpper },
  ];
}

function showAccount(account) {
  const getSlot = (name) => accountDialog.querySelector(`[data-slot="${name}"]`);
  const texts = {
    label: account.label,
    id: account.label === account.id ? "" : account.id,
    mrr: formatCents(account.mrr),
    arr: formatNumber(12 * account.mrr),
    clv: formatNumber(account.clv),
    range: `${formatNumber(account.clvLower)} to ${formatNumber(account.clvUpper)}`,
    churnProbability: formatPercent(account.churnProbability),
    mrrAtRisk: formatNumber(account.mrrAtRisk),
  };
  for (const [name, text] of Object.entries(texts)) getSlot(name).textContent = text;
  for (const name of ["riskReasons", "reasons"]) {
    const reasons = account[name] ? account[name].split("; ") : [NO_REASON];
    getSlot(name).replaceChildren(...reasons.map((reason) => createElement("li", {}, reason)));
  }
  const isRenewing = account.renewalMonth !== null;
  getSlot("contract").replaceChildren(
    ...createDefinitions([
      ["Status", formatLabel(account.contractStatus)],
      ["Contract ends", account.contractEndMonth && formatMonth(account.contractEndMonth)],
      ["Committed value", formatNumber(account.committedValue)],
      [`Probability of ${formatMonth(account.renewalMonth)} renewal`, isRenewing && formatPercent(account.renewalProbability)],
      ["Renewal ARR at risk", isRenewing && formatNumber(account.arrAtRisk)],
    ]),
  );
  getSlot("details").replaceChildren(
    ...createDefinitions([
      ["Products", account.products],
      ["Cross-sell probability", account.crossSell],
      ["Value segment", formatLabel(account.valueSegment)],
      ...account.attributes,
    ]),
  );
  accountDialog.showModal();
  accountDialog.scrollTop = 0;
  const { forecastSpec, rangeSpec } = payload.accounts;
  setChart(getSlot("forecastChart"), buildForecastSpec(forecastSpec, "MRR and forecast", account.getSeries()));
  setChart(getSlot("rangeChart"), fillSpec(rangeSpec, "Value and range", listValueRanges(account)));
}

const ACCOUNT_COLUMN = { label: "Account", field: "label", render: createAccountButton };
const MRR_COLUMN = { label: "MRR", field: "mrr", format: formatNumber };
const CHURN_COLUMN = { label: "Churn probability", field: "churnProbability", format: formatPercent };
const REASONS_COLUMN = {
  label: "Risk factors",
  field: "riskReasons",
  render: (account) => account.riskReasons || NO_REASON,
  className: "secondary remark",
};
const STATUS_COLUMN = { label: "Contract", field: "contractStatus", format: formatLabel, className: "secondary" };

function setUpRenewalList(container, accounts) {
  const renewals = accounts.filter((account) => account.renewalMonth !== null);
  const [quarterSelect, searchInput] = container.querySelectorAll("select, input");
  const setRows = createTable(container.querySelector(".list"), {
    columns: [
      ACCOUNT_COLUMN,
      { label: "Renewal", field: "renewalMonth", format: formatMonth },
      { label: "ARR", field: "renewalArr", format: formatNumber, className: "secondary" },
      { label: "Renewal probability", field: "renewalProbability", format: formatPercent, className: "secondary" },
      { label: "ARR at risk", field: "arrAtRisk", format: formatNumber },
      STATUS_COLUMN,
      REASONS_COLUMN,
    ],
    sortField: "arrAtRisk",
    emptyText: "No renewal matches.",
  });
  const updateRows = () => {
    const isInQuarter = (account) => ["", formatQuarter(account.renewalMonth)].includes(quarterSelect.value);
    setRows(filterAccounts(renewals.filter(isInQuarter), searchInput.value));
  };
  container.addEventListener("input", updateRows);
  updateRows();
}

function setUpChurnList(container, accounts) {
  const atRiskColumn = { label: "MRR at risk", field: "mrrAtRisk", format: formatNumber };
  const setRows = createTable(container, {
    columns: [
      ACCOUNT_COLUMN,
      { ...MRR_COLUMN, className: "secondary" },
      CHURN_COLUMN,
      atRiskColumn,
      STATUS_COLUMN,
      REASONS_COLUMN,
    ],
    sortField: "mrrAtRisk",
    emptyText: "No account is expected to churn.",
  });
  setRows(accounts.filter((account) => account.mrrAtRisk > 0));
}

function setUpAccountList(container, accounts) {
  const searchInput = container.querySelector("input");
  const setRows = createTable(container.querySelector(".list"), {
    columns: [
      ACCOUNT_COLUMN,
      MRR_COLUMN,
      { label: "Lifetime value", field: "clv", format: formatNumber },
      { label: "Low (5%)", field: "clvLower", format: formatNumber, className: "secondary" },
      { label: "High (95%)", field: "clvUpper", format: formatNumber, className: "secondary" },
      { ...CHURN_COLUMN, className: "secondary" },
      STATUS_COLUMN,
      { label: "Ends", field: "contractEndMonth", format: formatMonth, className: "secondary" },
    ],
    sortField: "clv",
    emptyText: "No account in this report matches.",
  });
  const updateRows = () => {
    const query = normalizeText(searchInput.value);
    const isPinned = (account) => account.searchKeys.includes(query);
    setRows(filterAccounts(accounts, query), { isPinned });
  };
  searchInput.addEventListener("input", updateRows);
  updateRows();
}

function describeCoverage(includedCount, customerCount) {
  const hint = "Select one for its history, contract and forecast.";
  if (includedCount === customerCount) return `Every paying account is here, ${formatNumber(includedCount)} in all. ${hint}`;
  return `This report holds ${formatNumber(includedCount)} of ${formatNumber(customerCount)} paying accounts: those that
    rank highest by lifetime value, MRR at risk or renewal ARR at risk. The table customer_clv holds all. ${hint}`;
}

async function setUpAccounts() {
  const attributeNames = await decodeJson(payload.accounts.attributeNames);
  const accounts = await decodeRows(payload.accounts);
  for (const account of accounts) {
    account.label = account.name || account.id;
    account.attributes = attributeNames.map((name, index) => [name, account[`attribute${index}`]]);
    account.searchKeys = [account.id, account.label].map(normalizeText);
    const texts = [account.id, account.name, account.products, account.riskReasons, formatLabel(account.contractStatus)];
    account.searchText = normalizeText([...texts, ...account.attributes.map(([, value]) => value)].join(" "));
  }
  document.getElementById("account-coverage").textContent = describeCoverage(accounts.length, payload.customerCount);
  const renewalList = document.getElementById("renewal-list");
  if (renewalList) setUpRenewalList(renewalList, accounts);
  setUpChurnList(document.getElementById("churn-list"), accounts);
  setUpAccountList(document.getElementById("accounts"), accounts);

  const accountsById = new Map(accounts.map((account) => [account.id, account]));
  for (const cell of document.querySelectorAll("[data-account]")) {
    const account = accountsById.get(cell.dataset.account);
    if (account) cell.replaceChildren(createAccountButton(account));
  }
  accountDialog.addEventListener("click", (event) => event.target === accountDialog && accountDialog.close());
}

setUpAccounts();
