// Findings: their badges, their list, and the links from each to its kernels and its line.

const SEVERITIES = ["error", "warning", "note"];

data.findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
for (const kernel of data.kernels) kernel.findings = [];
for (const finding of data.findings) {
  finding.kernels = finding.kernels.map((index) => data.kernels[index]);
  for (const kernel of finding.kernels) kernel.findings.push(finding);
}

const countsBySeverity = (findings) =>
  SEVERITIES.map((severity) => findings.filter((finding) => finding.severity === severity).length);

const matchingFindings = () => data.findings.filter((finding) =>
  matchesFilter(finding.severity, finding.rule, finding.file, finding.message,
    finding.kernels.map((kernel) => `${titleOf(kernel)} ${kernel.file}`)));

function badges(findings, { spelt = true } = {}) {
  return countsBySeverity(findings).map((count, index) => {
    const text = counted(count, SEVERITIES[index]);
    return count > 0 && [html("span", { class: `badge ${SEVERITIES[index]}`, title: text }, spelt ? text : count), " "];
  });
}

const isOnSomeGpus = (finding) => finding.gpus.length > 0 && finding.gpus.length < data.gpus.length;

// The link opens a GPU on which the finding holds.
function findingLink(finding, kernel, place = finding) {
  const needsOtherGpu = isOnSomeGpus(finding) && !finding.gpus.includes(address.gpu);
  return lineLink(kernel, place, needsOtherGpu && { gpu: finding.gpus[0] });
}

const findingLabel = (finding) => [
  html("span", { class: `badge ${finding.severity}` }, finding.severity), " ", html("code", {}, finding.rule), " ",
  isOnSomeGpus(finding) && soft(`on ${finding.gpus.join(", ")} `),
];

function findingDetails(finding, kernel) {
  const where = (note) => (note.file === finding.file ? `Line ${note.line}` : `${note.file}:${note.line}`);
  return [
    finding.related.map((note) =>
      hint(html("a", { href: findingLink(finding, kernel, note) }, where(note)), ": ", prose(note.message))),
    finding.help && html("p", {}, html("b", {}, "Help: "), prose(finding.help)),
  ];
}

function findingEntry(finding) {
  const [first] = finding.kernels;
  const source = sourceLine(finding.file, finding.line).trim();
  const kernels = finding.kernels.map((kernel) => html("a", { href: findingLink(finding, kernel) }, titleOf(kernel)));
  return html("div", { class: "finding", "data-key": `${finding.rule} ${finding.file}:${finding.line} ${finding.message}` },
    findingLabel(finding), html("a", { href: findingLink(finding, first) }, `${finding.file}:${finding.line}`),
    first && [" in ", joined(kernels, ", ")],
    html("p", {}, prose(finding.message)), source && html("pre", {}, source), findingDetails(finding, first));
}

function findingsPage() {
  const findings = matchingFindings();
  const none = data.findings.length ? "No finding matches the filter." : "kernlint found nothing to report.";
  return [
    html("h1", {}, "Findings"),
    html("p", {}, badges(findings)),
    html("section", {}, findings.length ? findings.map(findingEntry) : soft(none)),
  ];
}
