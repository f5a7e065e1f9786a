// The table of all kernels, and the order and filter that the list beside a kernel's page shares with it.

const LOW_OCCUPANCY = 0.5;

function occupancyCell(kernel, gpu) {
  const target = targetOf(kernel, gpu);
  if (!target) return soft("not built");
  const fraction = occupancyOf(target);
  const style = ["bar", fraction < LOW_OCCUPANCY && "low", target.lacksArguments && "bound"].filter(Boolean).join(" ");
  const { occupancy, limiter } = target.text;
  return [
    html("a", { class: "amount", href: kernelLink(kernel, { gpu }), tabindex: -1 },
      fraction > 0 && html("span", { class: style }, html("span", { style: `width:${percent(fraction)}` })),
      " ", html("span", { class: fraction === 0 ? "error" : fraction === null && "soft" }, occupancy)),
    limiter && limiter !== "nothing" && html("small", {}, `Limit: ${limiter}`),
    target.registers && html("small", {}, !target.isMeasured && "about ", counted(target.registers[0], target.registerWord)),
  ];
}

// It shows the largest amount on any GPU, which is unknown if any of them is.
function memoryColumn(field, title) {
  const largest = (kernel) => kernel.targets.find((target) => target[field] === null) ??
    kernel.targets.reduce((most, target) => (target[field] > most[field] ? target : most));
  const isOpenEnded = (target) => field === "local" && target.lacksArguments;
  return {
    name: field, title,
    key: (kernel, target = largest(kernel)) => target[field] !== null && [-target[field], -isOpenEnded(target)],
    cell: (kernel, target = largest(kernel)) => (target[field] || isOpenEnded(target) ? target.text[field] : soft(target.text[field])),
  };
}

// A key is a list that is compared item by item, worst first. It is false where the figure is unknown.
const COLUMNS = [
  {
    name: "kernel", title: "Kernel", key: (kernel) => [titleOf(kernel).toLowerCase()],
    cell: (kernel) => [
      html("a", { href: kernelLink(kernel) }, breakable(titleOf(kernel))), " ",
      kernel.gap && html("span", { class: "badge soft", title: capitalised(kernel.gap) }, "incomplete"),
      html("small", {}, breakable(`${kernel.file}:${kernel.line}`), kernel.group && ` · ${kernel.group}`),
    ],
  },
  ...data.gpus.map((gpu) => ({
    name: `occupancy:${gpu}`, title: gpu, gpu, cell: (kernel) => occupancyCell(kernel, gpu),
    key: (kernel, target = targetOf(kernel, gpu)) => occupancyOf(target) !== null && [occupancyOf(target), -target.lacksArguments],
  })),
  memoryColumn("local", "Local memory"),
  memoryColumn("scratch", "Scratch"),
  {
    name: "findings", title: "Findings", key: (kernel) => countsBySeverity(kernel.findings).map((count) => -count),
    cell: (kernel) => kernel.findings.length > 0 &&
      html("a", { href: findingLink(kernel.findings[0], kernel) }, badges(kernel.findings)),
  },
];

const sortedColumn = () => COLUMNS.find((column) => column.name === address.sort);
const isReversed = () => address.order === "reversed";

// Unknown figures come last in either order.
function compareKeys(a, b) {
  if (!a || !b) return !a - !b;
  const differences = a.map((item, index) => (item > b[index]) - (item < b[index]));
  return (differences.find(Boolean) ?? 0) * (isReversed() ? -1 : 1);
}

function matchingKernels() {
  const kernels = data.kernels.filter((kernel) =>
    matchesFilter(titleOf(kernel), kernel.file, kernel.findings.map((finding) => `${finding.severity} ${finding.rule}`)));
  const column = sortedColumn();
  return column ? kernels.sort((a, b) => compareKeys(column.key(a), column.key(b))) : kernels;
}

function columnHeading(column, index) {
  const isSorted = column === sortedColumn();
  const sort = () => {
    changeAddress({ sort: column.name, order: isSorted && !isReversed() ? "reversed" : null, gpu: column.gpu ?? address.gpu });
    draw();
    view.querySelectorAll("th button")[index].focus({ preventScroll: true });
  };
  const risesAtFirst = column.name === "kernel" || Boolean(column.gpu);
  return html("th", { "aria-sort": isSorted && (risesAtFirst === isReversed() ? "descending" : "ascending") },
    html("button", { click: sort }, column.title));
}

function overviewPage() {
  const rows = matchingKernels().map((kernel) => html("tr", { "data-key": kernel.key },
    COLUMNS.map((column) => html("td", { "data-label": column.title }, column.cell(kernel)))));
  const hasBounds = data.kernels.some((kernel) => kernel.targets.some((target) => target.lacksArguments));
  return [
    html("h1", {}, data.summary),
    html("p", {}, soft(`Made by kernlint ${data.version}. `),
      data.findings.length > 0 && html("a", { href: linkTo({ view: "findings", filter: null }) }, badges(data.findings))),
    html("section", { class: "kernels" },
      hint("Each GPU's column shows the occupancy, what limits it, and the registers of one work-item. ",
        "Where no group size is given, a typical one is assumed. ",
        hasBounds && prose("“At most” means that the size of a `__local` argument is unknown; give it with `--local-arg`. "),
        "Click a heading to bring the worst to the top."),
      html("div", {}, html("table", { class: "figures overview" },
        html("thead", {}, html("tr", {}, COLUMNS.map(columnHeading))), html("tbody", {}, rows))),
      !rows.length && soft(data.kernels.length ? "No kernel matches the filter." : "These files hold no kernel.")),
  ];
}

// The width that the table needs depends on the names and on the number of GPUs, so it has to be measured.
function fitOverview() {
  const table = view.querySelector(".overview");
  if (!table) return;
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.offsetWidth > table.parentNode.offsetWidth);
}
