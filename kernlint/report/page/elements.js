// The report's data, and helpers that build elements. Text reaches the page only through `append`, as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const section = (title, ...children) => html("section", {}, html("h2", {}, title), children);
const soft = (...children) => html("span", { class: "soft" }, children);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const percent = (fraction) => `${Math.round(100 * fraction)}%`;
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
const hint = (...children) => html("p", { class: "soft" }, children);
const notice = (...children) => html("p", { class: "notice", role: "status" }, children);
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const joined = (items, separator) => items.map((item, index) => [index > 0 && separator, item]);
// Long names wrap after an underscore or a slash, and not in the middle of a word.
const breakable = (name) => name.split(/(?<=[_/])/).map((part, index) => [index > 0 && html("wbr"), part]);

const titleOf = (kernel) => (kernel.build ? `${kernel.name} (${kernel.build})` : kernel.name);
const sourceLine = (file, line) => data.sources[file]?.[line] ?? "";
const targetOf = (kernel, gpu) => kernel.targets.find((target) => target.gpu === gpu);
const occupancyOf = (target) => (target && target.waves !== null ? target.waves / target.slots : null);
