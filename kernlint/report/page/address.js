// The address holds all that the page shows, so a reload, a bookmark and Back each give the same view.
// A kernel is named by its name, file and defines, which stay the same when the report is made again.

const FIELDS = ["view", "kernel", "file", "define", "variant", "source", "line", "gpu", "sort", "order", "filter"];

function readAddress() {
  // Links from earlier releases look like `#12/name`. Only their name can be trusted.
  const query = new URLSearchParams(location.hash.slice(1).replace(/^\d+\//, "kernel="));
  return { ...Object.fromEntries(FIELDS.map((field) => [field, query.get(field)])), define: query.getAll("define") };
}

let address = readAddress();

function formatAddress(fields) {
  const encoded = (value) => encodeURIComponent(value).replace(/%2F|%3A/g, decodeURIComponent);
  const pairs = FIELDS.flatMap((field) => [fields[field]].flat().filter(Boolean).map((value) => `${field}=${encoded(value)}`));
  return `#${pairs.join("&")}`;
}

// The GPU, the sort and the filter follow the reader from page to page.
function linkTo(fields) {
  const { gpu, sort, order, filter } = address;
  return formatAddress({ gpu, sort, order, filter, ...fields });
}

// Such a change adds no step to the history, so Back leaves the page.
function changeAddress(fields) {
  address = { ...address, ...fields };
  history.replaceState(history.state, "", formatAddress(address));
}

const kernelsByName = new Map();
for (const kernel of data.kernels) kernelsByName.set(kernel.name, [...(kernelsByName.get(kernel.name) ?? []), kernel]);

function kernelsAt({ kernel: name, file, define, variant }) {
  const fitting = (kernelsByName.get(name) ?? []).filter((kernel) =>
    (!file || kernel.file === file) && (!variant || kernel.variant === variant) &&
    define.every((each) => kernel.defines.includes(each)));
  const exact = fitting.filter((kernel) => kernel.ownDefines.join("\n") === define.join("\n"));
  return file && exact.length ? exact : fitting;
}

// An address that fits several kernels opens none of them.
function currentKernel() {
  const kernels = kernelsAt(address);
  return kernels.length === 1 ? kernels[0] : null;
}

for (const kernel of data.kernels) {
  const fields = { kernel: kernel.name, file: kernel.file, define: kernel.ownDefines };
  kernel.address = kernelsAt(fields).length > 1 ? { ...fields, variant: kernel.variant } : fields;
  kernel.key = formatAddress(kernel.address);
}

const kernelLink = (kernel, fields) => linkTo({ ...kernel.address, ...fields });

// A line is shown on a kernel's page, or on its file's page if it belongs to no kernel.
function lineLink(kernel, { file, line }, fields) {
  return kernel ? kernelLink(kernel, { source: file !== kernel.file && file, line, ...fields }) : linkTo({ file, line });
}

function matchesFilter(...texts) {
  const text = texts.flat().join(" ").toLowerCase();
  return (address.filter ?? "").toLowerCase().split(/\s+/).every((word) => text.includes(word));
}
