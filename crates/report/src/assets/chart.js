"use strict";

/** A new element. Children that are strings become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const threeDigits = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 9 });

/** Labels round values between `from` and `to`, about 80 pixels apart. */
function labelAxis(axis, from, to) {
  const least = (to - from) / Math.max(2, axis.clientWidth / 80);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
  const first = Math.ceil(from / step);
  const count = Math.min(Math.floor(to / step) - first + 1, 50);
  axis.replaceChildren(...Array.from({ length: count }, (_, index) => {
    const value = (first + index) * step;
    const style = `left:${(100 * (value - from)) / (to - from)}%`;
    return element("span", { style }, String(Number(value.toPrecision(12))));
  }));
}

/** What each of a panel's lines reads at `place`, a share of the whole x axis. */
function readPanel(data, place) {
  const svg = data.querySelector("svg");
  const [low, high] = [data.dataset.low, data.dataset.high].map(Number);
  const x = place * svg.getAttribute("width");
  // Rules and marks are the translucent ones.
  return [...svg.querySelectorAll('polyline[opacity="1"]')].flatMap((line) => {
    const points = (line.cached ??= [...line.points]);
    if (x < points[0].x || x > points.at(-1).x) return [];
    const nearest = points.reduce((a, b) => (Math.abs(b.x - x) < Math.abs(a.x - x) ? b : a));
    const share = 1 - nearest.y / (svg.getAttribute("height") - 1);
    return threeDigits(data.dataset.log === "true" ? low * (high / low) ** share : low + (high - low) * share);
  });
}

/** Makes a chart's panels zoom and pan together. */
function activate(chart) {
  const NARROWEST = 1e-3;
  const [from, to] = [chart.dataset.from, chart.dataset.to].map(Number);
  const panels = [...chart.querySelectorAll(".data")];
  const [axis, reset] = [chart.querySelector(".ticks"), chart.querySelector("button")];
  // The part in view, as shares of the whole x axis, and where in the view a drag began.
  let [start, width, anchor] = [0, 1, null];

  function show(newStart, newWidth) {
    width = Math.min(1, Math.max(NARROWEST, newWidth));
    start = Math.min(1 - width, Math.max(0, newStart));
    for (const svg of chart.querySelectorAll(".data svg")) {
      const [across, down] = [svg.getAttribute("width"), svg.getAttribute("height")];
      svg.setAttribute("viewBox", `${start * across} 0 ${width * across} ${down}`);
    }
    labelAxis(axis, from + start * (to - from), from + (start + width) * (to - from));
    reset.hidden = width === 1;
  }
  function zoom(factor, around) {
    const newWidth = Math.max(NARROWEST, width * factor);
    show(start + around * (width - newWidth), newWidth);
  }
  function pointer(event) {
    const box = panels[0].getBoundingClientRect();
    return Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  }
  function point(at) {
    chart.classList.toggle("pointed", at !== null);
    chart.style.setProperty("--left", `${100 * Math.min(at, anchor ?? at)}%`);
    chart.style.setProperty("--width", `${100 * Math.abs(at - (anchor ?? at))}%`);
    for (const data of panels) {
      const values = at === null ? [] : readPanel(data, start + at * width);
      data.parentNode.querySelector("output").textContent = values.join(" / ");
    }
  }

  for (const data of panels) {
    data.onpointerdown = (event) => {
      if (event.button !== 0) return;
      anchor = pointer(event);
      data.setPointerCapture(event.pointerId);
    };
    data.onpointermove = (event) => point(pointer(event));
    data.onpointerup = (event) => {
      const at = pointer(event);
      const dragged = Math.abs(at - (anchor ?? at));
      if (dragged > 0.01) show(start + Math.min(at, anchor) * width, dragged * width);
      anchor = null;
      point(at);
    };
    data.onpointerleave = data.onpointercancel = () => point((anchor = null));
    data.ondblclick = () => show(0, 1);
    data.addEventListener("wheel", (event) => {
      const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (event.ctrlKey) zoom(event.deltaY > 0 ? 1.25 : 0.8, pointer(event));
      else if (sideways && width < 1) show(start + (width * event.deltaX) / data.clientWidth, width);
      else return;
      event.preventDefault();
    }, { passive: false });
  }
  const keys = {
    "+": () => zoom(0.5, 0.5),
    "-": () => zoom(2, 0.5),
    ArrowLeft: () => show(start - width / 4, width),
    ArrowRight: () => show(start + width / 4, width),
    Escape: () => show(0, 1),
  };
  chart.onkeydown = (event) => void keys[event.key]?.();
  reset.onclick = keys.Escape;
  new ResizeObserver(() => show(start, width)).observe(axis);
  show(0, 1);
}

document.querySelectorAll(".chart").forEach(activate);
