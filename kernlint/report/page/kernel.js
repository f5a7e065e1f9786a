// One kernel's page, and the page for an address that names no single kernel.

function figureTable(kernel, chosen) {
  const gpus = kernel.targets.map((target) => html("th", { class: target === chosen && "chosen" }, target.gpu));
  const figures = kernel.figures.map(([label, ...cells]) =>
    html("tr", { class: label.startsWith(" ") && "continued" }, html("th", {}, label), cells.map((cell) => html("td", {}, cell))));
  const remarks = kernel.remarks.map(([label, text], index) => {
    const continued = label === kernel.remarks[index - 1]?.[0];
    return html("tr", { class: continued && "continued" },
      html("th", {}, !continued && label), html("td", { colspan: gpus.length }, prose(text)));
  });
  return html("section", {}, html("table", { class: "figures" },
    html("thead", {}, html("tr", {}, html("td"), gpus)), html("tbody", {}, figures, remarks)));
}

function findingSummary(kernel) {
  return section("Findings", kernel.findings.map((finding) =>
    html("p", { "data-key": `${finding.rule} ${finding.file}:${finding.line}` }, findingLabel(finding),
      html("a", { href: findingLink(finding, kernel) }, finding.file === kernel.file ? "line " : `${finding.file}:`, finding.line),
      ": ", prose(finding.message))));
}

function gpuButtons(kernel, chosen) {
  const choose = (gpu) => () => {
    changeAddress({ gpu });
    draw();
    view.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  };
  return html("div", { class: "tabs", role: "group", "aria-label": "GPU" }, kernel.targets.map((target) =>
    html("button", { "aria-pressed": String(target === chosen), click: choose(target.gpu) }, target.gpu)),
  soft(titleOf(kernel)));
}

function kernelPage(kernel) {
  const target = targetOf(kernel, address.gpu) ?? kernel.targets[0];
  return [
    html("h1", {}, breakable(titleOf(kernel))),
    soft(`${kernel.file}:${kernel.line} · ${kernel.launch}`),
    address.gpu && address.gpu !== target.gpu &&
      notice(`This report has no figures for this kernel on ${address.gpu}, so it shows ${target.gpu}.`),
    gpuButtons(kernel, target),
    kernel.findings.length > 0 && findingSummary(kernel),
    figureTable(kernel, target), charts(target), waveLayout(target), spread(target), kernelSource(kernel, target),
  ];
}

function unresolvedPage() {
  const fitting = kernelsAt(address);
  const choices = fitting.length ? fitting : kernelsByName.get(address.kernel) ?? [];
  const wanted = [html("code", {}, address.kernel), address.file && ` in ${address.file}`, address.define.map((each) => ` -D${each}`)];
  return [
    html("h1", {}, fitting.length ? "Which kernel?" : "Kernel not found"),
    fitting.length ? notice("Several kernels fit ", wanted, ".")
      : notice("This report does not have ", wanted, ". It may have been changed, moved or removed since the link was made."),
    choices.length > 0 && section("Kernels with this name", choices.map((kernel) =>
      html("p", {}, html("a", { href: kernelLink(kernel) }, titleOf(kernel)), " ", soft(`${kernel.file}:${kernel.line}`)))),
    html("p", {}, html("a", { href: linkTo({ filter: null }) }, "Show all kernels")),
  ];
}
