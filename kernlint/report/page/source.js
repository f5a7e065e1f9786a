// Source listings, with the live registers beside each line and the findings under it.

// `heat` has the live registers of each line of each span.
function listings(spans, findings, { kernel, heat = [], peak } = {}) {
  const most = heat.flat().reduce((a, b) => Math.max(a, b), 1);
  const marked = { file: address.source ?? kernel?.file ?? address.file, line: Number(address.line) };
  const rows = (file, line, live) => {
    const isHere = (place) => place?.file === file && place.line === line;
    const shade = (strength) => `background:rgb(var(--heat)/${(strength * (live / most) ** 2).toFixed(3)})`;
    const style = [isHere(peak) && "peak", isHere(marked) && "marked"].filter(Boolean).join(" ");
    return [
      html("tr", { class: style || null, tabindex: isHere(marked) && -1 }, html("td", {}, line),
        html("td", { style: shade(0.7) }, live || ""), html("td", { style: shade(0.22) }, sourceLine(file, line))),
      findings.filter(isHere).map((finding) => html("tr", {}, html("td"), html("td"), html("td", {},
        html("div", { class: "finding" }, findingLabel(finding), html("p", {}, prose(finding.message)), findingDetails(finding, kernel))))),
    ];
  };
  return spans.map(({ file, line, last }, index) => html("div", { class: "listing" },
    html("table", { class: "source" }, html("caption", {}, `${file}:${line}`),
      html("tbody", {}, range(last - line + 1).map((offset) => rows(file, line + offset, heat[index]?.[offset] ?? 0))))));
}

function kernelSource(kernel, target) {
  const { peak, heat, text } = target;
  return section("Source and live registers",
    peak ? [
      hint(`The second column is the number of registers in use on ${target.gpu}. `,
        html("a", { href: lineLink(kernel, peak) }, "Go to the peak"), "."),
      hint("At the peak, ", prose(text.peak), ". A word is 32 bits. ", text.copies && [prose(capitalised(text.copies)), "."]),
    ] : hint("The live registers are unknown for this kernel."),
    listings(kernel.spans, kernel.findings, { kernel, heat, peak }));
}

// The page of the findings that belong to no kernel, such as a syntax error or a fault in an unused helper.
function filePage(file) {
  const excerpts = data.excerpts.filter((excerpt) => excerpt.file === file);
  return [
    html("h1", {}, file),
    html("section", {}, excerpts.length
      ? listings(excerpts, data.findings.filter((finding) => !finding.kernels.length))
      : soft("This report has no finding outside a kernel in this file.")),
  ];
}
