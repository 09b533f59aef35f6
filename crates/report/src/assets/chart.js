
// A chart: panels that zoom, pan and are read together, by mouse, keyboard or touch.

/** The narrowest view, as a share of the whole. */
const NARROWEST = 1e-3;

/**
 * Draws the JSON that `chart.rs` makes. `view` is the [from, to] to start with. `onView` hears of
 * each new one, which is null for the whole, and whether it came in one jump.
 */
function makeChart(chart, view = null, onView = () => {}) {
  const keys = chart.keys ?? [
    ...chart.ticks.map(({ colour, name }) => key("tick", colour, name)),
    ...chart.shades.map(({ colour, name }) => key("shade", colour, name)),
  ];
  const panels = chart.panels.map((panel, index) =>
    makePanel(panel, index ? { ...chart, ticks: [], keys: [] } : { ...chart, keys }));
  const axis = element("div", { className: "ticks" });
  const button = (label, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, label);
  const reset = button("Reset zoom", null, () => move(0, 1, true));
  const buttons = [button("+", "Zoom in", () => zoom(0.5)), button("\u2212", "Zoom out", () => zoom(2)), reset];
  const figure = element("figure", { className: "chart", tabIndex: 0 }, ...panels.map((panel) => panel.node), axis,
    element("figcaption", {}, element("span", {}, chart.label), element("span", { className: "controls" }, ...buttons)));

  const whole = chart.to - chart.from;
  // The view, in shares of the whole. Where the cursor is and a drag began, in shares of the view.
  let [start, width, cursor, anchor] = [0, 1, null, null];
  const xAt = (place) => chart.from + (start + place * width) * whole;
  const decimals = () => clamp(Math.ceil(-Math.log10((width * whole) / 500)), 0, 9);

  function show(newStart, newWidth) {
    width = clamp(newWidth, NARROWEST, 1);
    start = clamp(newStart, 0, 1 - width);
    const [from, to] = [xAt(0), xAt(1)];
    panels.forEach((panel) => panel.draw(from, to, width < 1));
    axis.replaceChildren(...roundValues(from, to, Math.max(3, axis.clientWidth / 80)).map((value) =>
      element("span", { style: `left:${(100 * (value - from)) / (to - from)}%` }, String(value))));
    reset.disabled = width === 1;
    point(cursor);
  }
  function point(place) {
    cursor = place;
    figure.classList.toggle("pointed", place !== null);
    figure.style.setProperty("--left", `${100 * Math.min(place, anchor ?? place)}%`);
    figure.style.setProperty("--width", `${100 * Math.abs(place - (anchor ?? place))}%`);
    const x = place === null ? undefined : xAt(place);
    const at = x?.toFixed(decimals());
    panels.forEach((panel) => panel.read(x, chart.label.startsWith("seconds") ? `at ${at} s` : `at ${at}`));
  }
  const report = (isJump) => onView(width < 1 ? [0, 1].map((end) => Number(xAt(end).toFixed(decimals()))) : null, isJump);
  function move(newStart, newWidth, isJump = false) {
    show(newStart, newWidth);
    report(isJump);
  }
  function zoom(factor) {
    const newWidth = Math.max(NARROWEST, width * factor);
    move(start + (cursor ?? 0.5) * (width - newWidth), newWidth);
  }
  /** Pans, or moves the cursor where the view can go no further. */
  function step(direction, cursorOnly) {
    const canPan = direction < 0 ? start > 0 : start < 1 - width;
    if (canPan && !cursorOnly) move(start + (direction * width) / 4, width);
    else point(clamp(cursor + direction / 100, 0, 1));
  }

  for (const { data } of panels) {
    const placeOf = (event) => clamp((event.clientX - data.getBoundingClientRect().left) / data.clientWidth, 0, 1);
    // A mouse drags out a stretch to zoom to. A finger reads, and drags a zoomed view along.
    let isTouching = false;
    data.onpointerdown = (event) => {
      if (event.button !== 0) return;
      isTouching = event.pointerType === "touch";
      anchor = isTouching ? null : placeOf(event);
      data.setPointerCapture(event.pointerId);
      point(placeOf(event));
    };
    data.onpointermove = (event) => {
      if (isTouching && width < 1) show(start + (cursor - placeOf(event)) * width, width);
      point(placeOf(event));
    };
    data.onpointerup = data.onpointercancel = (event) => {
      const [from, to] = [anchor ?? cursor, cursor].sort((a, b) => a - b);
      anchor = null;
      if (isTouching) report(false);
      else if (to - from > 0.01 && event.type === "pointerup") move(start + from * width, (to - from) * width, true);
      isTouching = false;
      point(cursor);
    };
    data.onpointerleave = (event) => void (event.pointerType !== "touch" && point(null));
    data.ondblclick = reset.onclick;
    let settling;
    data.addEventListener("wheel", (event) => {
      const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
      const newWidth = Math.max(NARROWEST, width * (event.deltaY > 0 ? 1.25 : 0.8));
      if (event.ctrlKey) show(start + placeOf(event) * (width - newWidth), newWidth);
      else if (sideways && width < 1) show(start + (width * event.deltaX) / data.clientWidth, width);
      else return;
      event.preventDefault();
      // Browsers limit how often a page may change its address.
      clearTimeout(settling);
      settling = setTimeout(() => figure.isConnected && report(false), 200);
    }, { passive: false });
  }
  figure.onkeydown = (event) => {
    const action = {
      "+": () => zoom(0.5),
      "=": () => zoom(0.5),
      "-": () => zoom(2),
      ArrowLeft: () => step(-1, event.shiftKey),
      ArrowRight: () => step(1, event.shiftKey),
      Escape: reset.onclick,
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    point(cursor ?? 0.5);
    action();
  };
  figure.onblur = () => point(null);
  new ResizeObserver(() => show(start, width)).observe(axis);
  const [from, to] = view ?? [chart.from, chart.to];
  show((from - chart.from) / whole, (to - from) / whole);
  return figure;
}

for (const source of document.querySelectorAll("[data-chart]")) {
  const figure = makeChart(JSON.parse(source.textContent));
  source.replaceWith(figure);
}
