
// The card of the open sender: its verdict, measures, advice and plots.

const about = embedded("about");
const colours = new Map(Object.entries(about?.colours ?? {}));
/** The colours of two senders that are compared, since both may have the same verdict. */
const COMPARED_COLOURS = ["#3385e0", "#e5851f"];

const percent = (share) => `${(100 * share).toFixed(1)}\u00a0%`;
/** No model is certain, so its probabilities are not rounded up to 100 %. */
const probability = (share) => (share > 0.999 ? ">99.9\u00a0%" : percent(share));
const words = (name) => name.replaceAll("_", " ");
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const dotted = (verdict) => key("dot", colours.get(verdict), verdict);
const endpoint = (address, port) => (address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`);
const baseName = (file) => file.split(/[\\/]/).at(-1);
const route = (sender) => `${sender.from} \u2192 ${sender.to}`;

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Number(bytes.toPrecision(3)) || 1) / 3));
  return `${threeDigits(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** A list of names and values, without those whose value is not known. */
function terms(className, pairs) {
  const known = pairs.filter(([, value]) => value);
  return element("dl", { className }, ...known.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value))));
}

function verdictOf(sender) {
  const { verdict, variant, confidence, family, family_confidence: familyConfidence, also_possible: others } = sender;
  const summary = [
    variant && { bbr1: "version 1", bbr3: "version 2 or 3" }[variant],
    confidence !== null && `confidence ${probability(confidence)}`,
    others.length && `also possible: ${others.join(", ")}`,
    family && `${family.replace("_", "-")} family (${probability(familyConfidence)})`,
    // The list holds each change's time, then its verdict.
    ...sender.changes.map((cell, at, cells) => at % 2 && `${cell} from ${threeDigits(cells[at - 1])} s`),
  ];
  const odds = sender.odds.flatMap(([name, share]) => [
    element("span", {}, name),
    element("div", { className: "stack" },
      element("i", { style: `width:${100 * share}%;background:${colours.get(name) ?? "var(--muted)"}` })),
    element("span", { className: "figure" }, probability(share)),
  ]);
  return element("div", { className: "head" },
    element("div", {},
      element("h2", {}, dotted(verdict), element("small", {}, summary.filter(Boolean).join("; "))),
      element("p", {}, sender.reason),
      element("p", { className: "note" }, `${route(sender)} in ${sender.file}`)),
    element("div", { className: "odds" }, ...odds));
}

function describe(sender) {
  const measure = (value, unit) => value !== null && `${threeDigits(value)} ${unit}`;
  const cause = sender.cause ?? sender.limited_by;
  const faults = sender.faults.map(([, text]) => element("li", {}, sentence(text)));
  return element("article", {}, verdictOf(sender),
    terms("measures", [
      ["Data", size(sender.bytes)],
      ["Duration", measure(sender.duration_s, "s")],
      ["Rate", measure(sender.throughput_mbps, "Mbit/s")],
      ["Lowest RTT", measure(sender.rtt_min_ms, "ms")],
      ["Median RTT", measure(sender.rtt_median_ms, "ms")],
      ["Resent", measure(sender.loss_percent, "%")],
      ["Loss events", sender.loss_events?.toString()],
      ["Timeouts", sender.timeouts?.toString()],
      ["QUIC", sender.decryption && words(sender.decryption)],
      ["Captured at", sender.vantage],
    ]),
    terms("findings", [
      ["Server", sender.name],
      ["Sender's network", sender.system],
      ["Cause", cause && element("span", {}, element("b", {}, sentence(words(cause))), sender.limit_reason && `: ${sender.limit_reason}`)],
      ["Advice", sender.advice && sentence(sender.advice)],
      ["Capture faults", faults.length && element("ul", {}, ...faults)],
      ["Wireshark", sender.wireshark_filter && element("code", {}, sender.wireshark_filter)],
    ]));
}

/** One chart with the lines of both. Marks and attention belong to one sender, and are left out. */
function overlaid(charts, senders) {
  const panels = new Map();
  charts.forEach((chart, index) => chart.panels.filter((panel) => panel.look !== "area").forEach((panel) => {
    const line = { ...panel.lines[0], colour: COMPARED_COLOURS[index] };
    panels.set(panel.title, { ...panel, lines: [...(panels.get(panel.title)?.lines ?? []), line] });
  }));
  const to = Math.max(...charts.map((chart) => chart.to));
  const keys = senders.map((sender, index) => key("line", COMPARED_COLOURS[index], `${sender.verdict}, ${route(sender)} in ${baseName(sender.file)}`));
  return { ...charts[0], to, panels: [...panels.values()], shades: [], ticks: [], keys };
}

/** The card's contents for one sender or two. `button` goes beside the hints. */
function cardOf(senders, button, view, onView) {
  const charts = senders.map((sender) => embedded(`plot-${sender.rank}`));
  const unplotted = senders.find((_, index) => !charts[index]);
  const note = !unplotted ? "Drag across a plot to zoom, and double-click to reset. With the chart in focus, + and - zoom, and the arrow keys pan and read."
    : unplotted.rank < about.plotted ? `${route(unplotted)} has too few round trips to plot.`
    : `Only the largest senders have plots. Make a report of ${route(unplotted)} alone to see it.`;
  return [
    element("div", { className: "columns" }, ...senders.map(describe)),
    unplotted ? "" : makeChart(senders.length > 1 ? overlaid(charts, senders) : charts[0], view, onView),
    element("div", { className: "bar" }, element("p", { className: unplotted ? "note" : "note controls" }, note), button),
  ];
}
