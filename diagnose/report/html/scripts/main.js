// Puts the page together, and keeps it at the place that the address names.

const report = JSON.parse(document.getElementById("data").textContent);
const place = new Place(show);
const kernelList = new KernelList(report, place);
const main = element("main", { tabindex: -1 });
let kernelView = null;

function show(current) {
  const kernel = kernelList.show(current);
  if (!kernel) {
    kernelView = null;
    const words = report.kernels.length > 0 ? "No kernel matches." : "No findings to show.";
    setChildren(main, element("p", { id: "empty" }, words));
    return;
  }
  if (kernel !== kernelView?.kernel) {
    kernelView = new KernelView(kernel, report.reasons, place);
    setChildren(main, kernelView.nodes);
  }
  kernelView.show(current);
}

function configurations({ title, heading, rows }) {
  const row = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map(text => element(tag, {}, text)),
    );
  return element(
    "details",
    { class: "wide", open: "" },
    element("summary", {}, `${title}: ${rows.length} configurations`),
    element(
      "table",
      {},
      row("th", heading),
      rows.map(cells => row("td", cells)),
    ),
  );
}

function header() {
  const problems = report.problems.map(problem => element("p", { class: "tag spill" }, `Not analysed: ${problem}`));
  return element(
    "header",
    {},
    element("h1", {}, document.title),
    " ",
    element("span", { class: "soft" }, report.overview),
    problems,
    report.remarks.map(remark),
    report.tables.map(configurations),
  );
}

function onShortcut(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target === kernelList.search) return;
  if (event.key === "n") kernelView?.codeView?.step(1);
  if (event.key === "p") kernelView?.codeView?.step(-1);
  if (event.key === "/" && kernelList.node.isConnected) {
    event.preventDefault();
    kernelList.search.select();
  }
}

document.title = `why-local: ${report.title}`;
document.body.append(header(), element("div", { id: "body" }, report.kernels.length > 1 && kernelList.node, main));
addEventListener("keydown", onShortcut);
show(place.current);
