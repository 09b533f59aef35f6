
/** Runs the table of senders, and the section that shows one of them. */
function overview(section) {
  // Laying out every row at once would stall the page.
  const PAGE = 200;
  const FIELDS = ["file", "src", "dst", "verdict", "confidence", "bytes", "duration", "mbps", "rtt", "loss",
    "limit", "reason", "alsoPossible", "odds", "changes"];
  const senders = JSON.parse(document.getElementById("rows").textContent).map((cells, rank) =>
    ({ rank, ...Object.fromEntries(FIELDS.map((field, index) => [field, cells[index]])) }));
  const inks = new Map(Object.entries(JSON.parse(section.dataset.inks)));
  const [body, filter, more] = ["tbody", "input", "#more"].map((selector) => section.querySelector(selector));

  const percent = (share) => `${(100 * share).toFixed(1)} %`;
  const size = (bytes) => {
    const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
    return `${threeDigits(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
  };
  const dotted = (verdict) => element("span", { className: "key" },
    element("i", { className: "dot", style: `--ink:${inks.get(verdict)}` }), verdict);
  const columns = [
    ["src", "sender", String], ["dst", "receiver", String], ["verdict", "verdict", dotted],
    ["confidence", "confidence", percent, "figure"], ["bytes", "data", size, "figure"],
    ["duration", "seconds", threeDigits, "figure"], ["mbps", "Mbit/s", threeDigits, "figure"],
    ["rtt", "min RTT ms", threeDigits, "figure"], ["loss", "resent", percent, "figure"],
    ["limit", "limited by", String], ["file", "file", (file) => file.split(/[\\/]/).at(-1)],
  ].map(([field, title, format, className = ""]) => ({ field, title, format, className }));
  let [shown, opened] = [PAGE, null];

  function row(sender) {
    const cells = columns.map(({ field, format, className }) =>
      element("td", { className }, sender[field] === null ? "" : format(sender[field])));
    cells.at(-1).title = sender.file;
    const made = element("tr", { tabIndex: 0, ariaCurrent: sender === opened ? "true" : null }, ...cells);
    made.onclick = () => {
      body.querySelector("[aria-current]")?.removeAttribute("aria-current");
      made.ariaCurrent = "true";
      open(sender);
    };
    made.onkeydown = (event) => void (event.key === "Enter" && made.click());
    return made;
  }

  function list() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = senders.filter(({ src, dst, verdict, limit, file }) => {
      const text = [src, dst, verdict, limit, file].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    body.replaceChildren(...matching.slice(0, shown).map(row));
    more.hidden = matching.length <= shown;
    more.textContent = `Show more (${shown} of ${matching.length})`;
  }

  function sort(heading, { field, className }) {
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : className === "figure";
    section.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.ariaSort = descending ? "descending" : "ascending";
    const compare = className === "figure" ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    senders.sort(({ [field]: a }, { [field]: b }) =>
      (a === null) - (b === null) || (descending ? compare(b, a) : compare(a, b)));
    list();
  }

  function open(sender) {
    opened = sender;
    const summary = [
      sender.confidence === null ? "" : `confidence ${percent(sender.confidence)}`,
      sender.alsoPossible.length ? `also possible: ${sender.alsoPossible.join(", ")}` : "",
      ...sender.changes.map(([time, verdict]) => `${verdict} from ${threeDigits(time)} s`),
    ].filter(Boolean).join("; ");
    const odds = sender.odds.flatMap(([name, share]) => [
      element("span", {}, name),
      element("div", { className: "stack" },
        element("i", { style: `width:${100 * share}%;background:${inks.get(name) ?? "var(--muted)"}` })),
      element("span", { className: "figure" }, percent(share)),
    ]);
    const chart = document.getElementById(`plot-${sender.rank}`)?.content.firstChild.cloneNode(true);
    const note = chart ? "Drag across a plot to zoom, and double-click to reset. With the chart in focus, + and - zoom and the arrow keys pan."
      : sender.rank < section.dataset.plotted ? "This sender has too few round trips to plot."
      : "Only the largest senders have plots. Make a report of this one alone to see it.";
    document.getElementById("flow").replaceChildren(
      element("div", { className: "head" },
        element("div", {},
          element("h2", {}, dotted(sender.verdict), element("small", {}, summary)),
          element("p", {}, sender.reason),
          element("p", { className: "note" }, `${sender.src} \u2192 ${sender.dst} in ${sender.file}`)),
        element("div", { id: "odds" }, ...odds)),
      chart ?? "",
      element("p", { className: "note" }, note));
    if (chart) activate(chart);
  }

  section.querySelector("thead tr").append(...columns.map((column) => {
    const heading = element("th", { className: column.className }, element("button", {}, column.title));
    heading.ariaSort = column.field === "bytes" ? "descending" : null;
    heading.onclick = () => sort(heading, column);
    return heading;
  }));
  filter.oninput = () => { shown = PAGE; list(); };
  more.onclick = () => { shown += 5 * PAGE; list(); };
  open(senders[0]);
  list();
}

document.querySelectorAll("#senders").forEach(overview);
