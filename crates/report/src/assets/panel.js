
// One panel of a chart: its lines in the stretch of x that is in view, on a y axis that fits them.

/** The width of a panel's drawing, which is stretched to the page. */
const ACROSS = 1000;
/** The height in pixels of the lane that each kind of tick has above the first panel. */
const TICK_LANE = 9;

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  return made;
}

/** At most about `count` round values from `low` to `high`. */
function roundValues(low, high, count) {
  const least = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least * 0.999);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 50);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/** Short enough for an axis: 0.25, 12k, 1.5M, 1e-5. */
function axisLabel(value) {
  if (value >= 1e12 || (value > 0 && value < 1e-3)) return Number(value.toPrecision(3)).toExponential();
  const [unit, suffix] = [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([unit]) => value >= Math.max(unit, 1e4)) ?? [1, ""];
  return `${Number((value / unit).toPrecision(6))}${suffix}`;
}

/** A line's unbroken runs of [x, y], from its flat list in which null breaks it. */
function runsOf({ points }, look) {
  const runs = [[]];
  for (let at = 0; at < points.length; at += 2) {
    const [x, y] = [points[at], points[at + 1]];
    if (y === null || (look === "log" && y <= 0)) runs.push([]);
    else runs.at(-1).push([x, y]);
  }
  return runs.filter((run) => run.length);
}

/** The part of a run from `from` to `to`, cut where it crosses them. */
function cropped(run, from, to) {
  const crossing = (x) => {
    const after = run.findIndex((point) => point[0] >= x);
    if (after < 1) return [];
    const [[x0, y0], [x1, y1]] = [run[after - 1], run[after]];
    return [[x, y0 + ((y1 - y0) * (x - x0)) / (x1 - x0)]];
  };
  return [...crossing(from), ...run.filter(([x]) => x >= from && x <= to), ...crossing(to)];
}

/** The y axis for `values`: each one's share of the height, and the values to label. */
function yAxis(values, { look, height }, isZoomed) {
  const [least, most] = values.length ? [Math.min(...values), Math.max(...values)] : [1, 1];
  const labels = clamp(Math.floor(height / 22), 3, 8);
  if (look === "log") {
    const [low, high] = [Math.log10(least) - 0.05, Math.log10(most) + 0.05];
    const powers = roundValues(low, high, Math.min(labels, high - low)).map((power) => 10 ** power);
    const levels = powers.length > 1 ? powers : roundValues(10 ** low, 10 ** high, labels - 2);
    return { levels, share: (y) => (Math.log10(y) - low) / (high - low) };
  }
  // The whole chart starts at 0, so that heights compare. A zoomed one shows the detail.
  const margin = Math.max((most - least) * 0.08, most * 0.01) || 1;
  const low = isZoomed && look !== "area" ? Math.max(0, least - margin) : 0;
  const high = isZoomed ? most + margin : most * 1.05 || 1;
  return { levels: roundValues(low, high, labels), share: (y) => (y - low) / (high - low) };
}

/** A panel's element, and the functions that redraw it and read it. `keys` join its legend. */
function makePanel(panel, { shades, ticks, keys }) {
  const lines = panel.lines.map((line) => ({ ...line, runs: runsOf(line, panel.look) }));
  const top = ticks.length * TICK_LANE + 2;
  const bottom = top + panel.height;
  const svg = shape("svg", { viewBox: `0 0 ${ACROSS} ${bottom}`, preserveAspectRatio: "none", role: "img", "aria-label": panel.title });
  const [axis, output] = [element("div", { className: "axis" }), element("output", { ariaLive: "off" })];
  const data = element("div", { className: "data", style: `height:${bottom}px` }, svg);
  const named = lines.filter((line) => line.name).map((line) => key("line", line.colour, line.name));
  const node = element("div", { className: "panel" },
    element("div", { className: "legend" }, ...named, ...keys),
    element("h3", {}, element("span", {}, panel.title), output), axis, data);

  function draw(from, to, isZoomed) {
    const visible = lines.map((line) => line.runs.map((run) => cropped(run, from, to)).filter((run) => run.length));
    const { levels, share } = yAxis(visible.flat(2).map((point) => point[1]), panel, isZoomed);
    const left = (x) => ((ACROSS * (x - from)) / (to - from)).toFixed(2);
    const down = (y) => (bottom - panel.height * share(y)).toFixed(2);
    const inView = (spans) => spans.filter(([start, end]) => end >= from && start <= to)
      .map((span) => span.map((x) => left(clamp(x, from, to))));
    const path = (kind, colour, parts) => shape("path", { class: kind, style: `--ink:${colour}`, d: parts.join("") });
    const trace = (run) => {
      // A line of no length still shows, as a dot.
      const open = `M${run.map(([x, y]) => `${left(x)} ${down(y)}`).join("L")}h0`;
      return panel.look === "area" ? `${open}V${bottom}H${left(run[0][0])}Z` : open;
    };
    svg.replaceChildren(
      path("rules", "var(--rule)", levels.map((level) => `M0 ${down(level)}H${ACROSS}`)),
      ...shades.map(({ colour, spans }) =>
        path("shades", colour, inView(spans).map(([start, end]) => `M${start} ${top}H${end}V${bottom}H${start}Z`))),
      ...ticks.map(({ colour, spans }, lane) =>
        path("marks", colour, inView(spans).map(([x]) => `M${x} ${lane * TICK_LANE}v${TICK_LANE - 1}`))),
      ...lines.map(({ colour }, index) => path(panel.look === "area" ? "area" : "trace", colour, visible[index].map(trace))));
    axis.replaceChildren(...levels.map((level) => element("span", { style: `top:${down(level)}px` }, axisLabel(level))));
  }

  /** Shows each line's value nearest to `x`, with `place` after them. No `x` clears it. */
  function read(x, place) {
    const value = ({ runs }) => {
      const run = runs.find((run) => run[0][0] <= x && x <= run.at(-1)[0]);
      const nearest = run?.reduce((a, b) => (Math.abs(b[0] - x) < Math.abs(a[0] - x) ? b : a));
      return nearest ? threeDigits(nearest[1]) : "\u2013";
    };
    output.textContent = x === undefined ? "" : `${lines.map(value).join(" / ")} ${place}`;
  }

  return { node, data, draw, read };
}
