// The pictures on a kernel's page: occupancy, waves, and the spread over the compute units.

const LARGEST_DRAWN_GROUP = 4096;

// `steps` lists [largest amount, waves]. `band` is the interval of an estimate.
function chart(caption, target, steps, amount, text, band) {
  const [left, right, top, bottom] = [38, 322, 10, 160];
  const most = steps.at(-1)[0];
  const x = (value) => left + ((right - left) * Math.min(value, most)) / most;
  const y = (fraction) => bottom - (bottom - top) * fraction;
  const spans = steps.map(([end, waves], index) => ({ start: steps[index - 1]?.[0] ?? 0, end, waves }));
  const line = spans.map(({ start, end, waves }) => `L${x(start)} ${y(waves / target.slots)}H${x(end)}`).join("");
  const tick = (value) => (most >= 8192 && value ? `${Math.round(value / 1024)}K` : Math.round(value));
  const strip = (start, end, name, ...children) =>
    svg("rect", { class: name, x: x(start), y: top, width: x(end) - x(start), height: bottom - top }, children);
  return html("figure", {},
    svg("svg", { viewBox: "0 0 340 184", role: "img", "aria-label": `Occupancy against ${caption}` },
      [0, 0.25, 0.5, 0.75, 1].map((share) => [
        svg("path", { class: "grid", d: `M${left} ${y(share)}H${right}` }),
        svg("text", { x: left - 5, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
        svg("text", { x: x(share * most), y: bottom + 16, "text-anchor": "middle" }, tick(share * most)),
      ]),
      svg("path", { class: "area", d: `M${left} ${bottom}${line}V${bottom}Z` }),
      band && strip(band[0], band[1], "band"),
      svg("path", { class: "curve", d: `M${line.slice(1)}` }),
      spans.map(({ start, end, waves }) => strip(start, end, "step",
        svg("title", {}, `Up to ${end}: ${waves ? `${waves} of ${target.slots} waves` : "cannot launch"}`))),
      svg("circle", { class: "here", cx: x(amount), cy: y(occupancyOf(target)), r: 6 })),
    html("figcaption", {}, `${caption}: `, html("b", {}, text), band && ` (${band[0]} to ${band[1]})`));
}

function charts(target) {
  const title = `Occupancy on ${target.gpu}: ${target.text.occupancy}`;
  if (!target.curves) {
    return section(title, soft(target.waves === 0 ? `A group of ${target.text.group} is more than this GPU allows.`
      : "The kernel's registers or local memory are unknown, so there are no charts."));
  }
  const [estimate, low, high] = target.registers;
  return section(title,
    hint("Each chart shows how occupancy changes with one figure while the others stay the same. The dot is this kernel.",
      low < high && " The shaded band is the likely range of its registers.",
      target.lacksArguments && prose(" The charts leave out the `__local` arguments, whose size is unknown.")),
    html("div", { class: "charts" },
      chart("Work-items per group", target, target.curves.group, target.group, target.text.group),
      chart(`${capitalised(target.registerWord)}s`, target, target.curves.registers, estimate, estimate, low < high && [low, high]),
      chart("Local memory", target, target.curves.local, target.local, target.text.local)));
}

function waveLayout(target) {
  const [width, height, depth] = target.shape;
  const total = width * height * depth;
  if (total < 1 || total > LARGEST_DRAWN_GROUP) return null;
  const flat = height * depth === 1; // drawn a wave to a row
  const [columns, rows] = flat ? [Math.min(width, target.lanes), Math.ceil(width / target.lanes)] : [width, height];
  const cell = Math.max(3, Math.min(18, Math.floor(900 / columns), Math.floor(600 / rows)));
  const item = (z, index) => {
    const id = z * columns * rows + index;
    const wave = Math.floor(id / target.lanes);
    const [x, y] = [(index % columns) * cell, Math.floor(index / columns) * cell];
    const name = flat ? id : `(${index % columns}, ${Math.floor(index / columns)}, ${z})`;
    const box = { x, y, width: cell - 1, height: cell - 1 };
    if (id >= total) return svg("rect", { ...box, class: "free" }, svg("title", {}, "An idle lane"));
    return [
      svg("rect", { ...box, fill: `hsl(${(215 + wave * 137.5) % 360} 48% 46%)` },
        svg("title", {}, `Work-item ${name}: wave ${wave}, lane ${id % target.lanes}`)),
      id % target.lanes === 0 && cell > 12 &&
        svg("text", { class: "wave", x: x + cell / 2 - 0.5, y: y + cell / 2 + 3.5, "text-anchor": "middle" }, wave),
    ];
  };
  const waves = Math.ceil(total / target.lanes);
  const idle = waves * target.lanes - total;
  return section("Waves",
    hint(`A group of ${target.text.group} is ${counted(waves, "wave")} of ${target.lanes} lanes`,
      idle > 0 && `, with ${counted(idle, "lane")} idle`, ". Each square is a work-item, and each colour a wave. ", flat ? "Each row is one wave." : "The x index runs across."),
    html("div", { class: "slices" }, range(depth).map((z) => html("figure", {},
      svg("svg", { width: columns * cell, viewBox: `0 0 ${columns * cell} ${rows * cell}`, role: "img",
        "aria-label": "The wave of each work-item" }, range(columns * rows).map((index) => item(z, index))),
      depth > 1 && html("figcaption", {}, `z = ${z}`)))));
}

function spread(target) {
  if (!target.spread) return null;
  const [groups, units, resident] = target.spread;
  const last = ((groups - 1) % (units * resident)) + 1;
  const [pitch, tall] = [Math.min(22, 900 / units), 64];
  const column = (unit) => {
    const held = Math.floor(last / units) + (unit < last % units);
    const box = (name, share) =>
      svg("rect", { class: name, x: unit * pitch, y: tall * (1 - share), width: pitch * 0.8, height: tall * share });
    return svg("g", {}, box("free", 1), box("busy", held / resident), svg("title", {}, `${held} of ${resident} groups`));
  };
  return section("Spread over the compute units",
    hint(`Each of the ${units} bars is a unit, which can hold ${target.lacksArguments ? "at most " : ""}${counted(resident, "group")}. `,
      groups > last ? `This is the last round of the launch's ${groups} groups.` : `The launch has ${counted(groups, "group")}.`),
    svg("svg", { width: units * pitch, viewBox: `0 0 ${units * pitch} ${tall}`, role: "img",
      "aria-label": "Groups on each unit" }, range(units).map(column)));
}
