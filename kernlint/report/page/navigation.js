// Drawing the page that the address names, returning to where the reader was, and the keyboard.

const [view, views, list, filter] = ["view", "views", "list", "filter"].map((id) => document.getElementById(id));
const SCROLL_REST_MS = 150; // Browsers limit how often the history may be written.

const isListPage = () => !address.kernel && !address.file;

function currentPage() {
  if (address.kernel) return currentKernel() ? kernelPage(currentKernel()) : unresolvedPage();
  if (address.file) return filePage(address.file);
  return address.view === "findings" ? findingsPage() : overviewPage();
}

function drawViews(kernels) {
  const link = (title, name, shown, all) =>
    html("a", { href: linkTo({ view: name }), "aria-current": isListPage() && (address.view === "findings") === Boolean(name) && "page" },
      `${title} `, soft(shown < all ? `${shown} of ${all}` : all));
  views.replaceChildren(
    link("Kernels", null, kernels.length, data.kernels.length),
    link("Findings", "findings", matchingFindings().length, data.findings.length));
}

// The list is a single stop for the Tab key, and the arrow keys move inside it.
function drawList(kernels) {
  const current = currentKernel();
  const tabStop = kernels.includes(current) ? current : kernels[0];
  const entry = (kernel, index) => [
    !sortedColumn() && kernel.file !== kernels[index - 1]?.file && html("h3", {}, kernel.file),
    html("a", { href: kernelLink(kernel), title: `${titleOf(kernel)} in ${kernel.file}`,
      tabindex: kernel === tabStop ? 0 : -1, "aria-current": kernel === current && "page" },
    html("span", {}, titleOf(kernel)), badges(kernel.findings, { spelt: false })),
  ];
  list.hidden = !current;
  list.replaceChildren(html("div", {}, current && (kernels.length ? kernels.map(entry) : hint("No kernel matches the filter."))));
}

function draw() {
  const kernels = matchingKernels();
  drawViews(kernels);
  drawList(kernels);
  view.replaceChildren(html("div", {}, currentPage()));
  fitOverview();
}

// Each step of the history keeps its scroll position, and the row that the reader left it by.
function rememberPosition(key = history.state?.key) {
  // After Back, the history moves a moment before the page does.
  const isDrawn = formatAddress(readAddress()) === formatAddress(address);
  if (isDrawn) history.replaceState({ scroll: window.scrollY, key }, "");
}

const rowWithKey = (key) => [...view.querySelectorAll("[data-key]")].find((row) => row.dataset.key === key);

function restorePosition(keyOfLastKernel) {
  const saved = history.state;
  const row = rowWithKey(saved ? saved.key : keyOfLastKernel);
  const line = view.querySelector(".marked");
  window.scrollTo(0, saved?.scroll ?? 0);
  if (!saved) (row ?? line)?.scrollIntoView({ block: "center" });
  return row?.querySelector("a") ?? line;
}

// Returns the element that should take the focus, if there is one.
function showAddress() {
  const lastKernel = currentKernel();
  address = readAddress();
  filter.value = address.filter ?? "";
  draw();
  const subject = currentKernel() ? titleOf(currentKernel()) : (!isListPage() || address.view) && view.querySelector("h1").textContent;
  document.title = `${subject ? `${subject} · ` : ""}kernlint report`;
  list.querySelector("[aria-current]")?.scrollIntoView({ block: lastKernel ? "nearest" : "center" });
  return restorePosition(lastKernel?.key);
}

function applyFilter() {
  if (!isListPage() && !list.offsetWidth) {
    // Nothing on this page would show the matches, so go to the table.
    rememberPosition();
    history.pushState({ scroll: 0 }, "", linkTo({ filter: filter.value }));
    showAddress();
    return;
  }
  changeAddress({ filter: filter.value });
  draw();
  if (isListPage()) window.scrollTo(0, 0);
}

const rowLinks = () => (isListPage()
  ? [...view.querySelectorAll("[data-key]")].map((row) => row.querySelector("a")) : [...list.querySelectorAll("a")]);

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const inFilter = event.target === filter;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !inFilter) {
    event.preventDefault();
    filter.focus({ preventScroll: true });
    filter.select();
  } else if (event.key === "Enter" && inFilter && !event.isComposing) {
    rowLinks()[0]?.click();
  } else if (step && (inFilter || rowLinks().includes(event.target))) {
    event.preventDefault();
    const links = rowLinks();
    const next = links.indexOf(event.target) + step;
    (next < 0 ? filter : links[next])?.focus();
  }
}

function onClick(event) {
  const link = event.target.closest("a");
  if (!link) return;
  rememberPosition(link.closest("[data-key]")?.dataset.key ?? null);
  // A link to the present address causes no navigation, but should still lead to its line.
  if (link.href === location.href) view.querySelector(".marked")?.scrollIntoView({ block: "center" });
}

let scrollTimer;
history.scrollRestoration = "manual";
filter.addEventListener("input", applyFilter);
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
window.addEventListener("resize", fitOverview);
window.addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(rememberPosition, SCROLL_REST_MS);
});
window.addEventListener("hashchange", () => (showAddress() ?? view).focus({ preventScroll: true }));
showAddress();
