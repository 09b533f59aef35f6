
// The table of senders, and the shares above it.

/** Laying out every row at once would stall the page. */
const PAGE = 200;

const COLUMNS = [
  ["from", "sender", String], ["to", "receiver", String], ["verdict", "verdict", dotted],
  ["confidence", "confidence", probability, "figure"], ["bytes", "data", size, "figure"],
  ["duration_s", "seconds", threeDigits, "figure"], ["throughput_mbps", "Mbit/s", threeDigits, "figure"],
  ["rtt_min_ms", "min RTT ms", threeDigits, "figure"], ["loss_percent", "resent", (value) => percent(value / 100), "figure"],
  ["limit", "cause", words], ["name", "server", String], ["file", "file", baseName],
].filter(([field]) => field !== "name" || about?.named)
  .map(([field, title, format, className = ""]) => ({ field, title, format, className }));

/** Every sender, largest first. */
function loadSenders() {
  const phrases = embedded("phrases");
  // An object stands for a long text: a phrase's index, and the digits to put in for its zeros.
  const whole = (cell) => {
    if (cell === null || typeof cell !== "object") return cell;
    if (Array.isArray(cell)) return cell.map(whole);
    const [[index, digits]] = Object.entries(cell);
    const runs = digits.split(" ");
    return phrases[index].replace(/0/g, () => runs.shift());
  };
  return whole(embedded("rows")).map((cells, rank) => {
    const sender = Object.fromEntries(about.fields.map((field, index) => [field, cells[index]]));
    const [from, to] = [endpoint(sender.src, sender.sport), endpoint(sender.dst, sender.dport)];
    const names = [sender.family, sender.variant, sender.cause, sender.limited_by, ...sender.faults.map(([name]) => name)];
    const system = sender.asn === null ? "" : `AS${sender.asn} ${sender.as_name ?? ""}`;
    const text = [from, to, sender.verdict, sender.file, sender.name, system, ...names].join(" ").toLowerCase();
    return { ...sender, rank, from, to, system, text, limit: sender.cause ?? sender.limited_by };
  });
}

/** The senders that have every word of `filter`, in the order of `sort`: a field, with - for descending. */
function selected(senders, filter, sort) {
  const wanted = filter.toLowerCase().split(/\s+/);
  // An algorithm's name selects that verdict, so that "bic" finds neither cubic nor a file's name.
  const has = (sender, word) => (colours.has(word) ? sender.verdict === word : sender.text.includes(word));
  const { field, className } = COLUMNS.find((column) => [column.field, `-${column.field}`].includes(sort));
  const compare = className === "figure" ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const sign = sort === field ? 1 : -1;
  return senders.filter((sender) => wanted.every((word) => has(sender, word)))
    .sort(({ [field]: a }, { [field]: b }) => (a === null) - (b === null) || sign * compare(a, b));
}

function rowOf(sender) {
  const cells = COLUMNS.map(({ field, format, className }) =>
    element("td", { className }, sender[field] === null ? "" : format(sender[field])));
  cells.at(-1).title = sender.file;
  if (sender.faults.length) {
    const title = sender.faults.map(([, text]) => sentence(text)).join("\n");
    cells[2].append(element("abbr", { className: "flag", title, ariaLabel: `Capture faults: ${title}` }, "!"));
  }
  return element("tr", { sender }, ...cells);
}

/** Bars of each verdict's share of flows and of bytes, and a legend whose entries call `choose`. */
function sharesOf(choose) {
  const totals = Object.entries(about.totals).sort((a, b) => b[1][1] - a[1][1]);
  const share = (total, by) => total[by] / Math.max(1, totals.reduce((sum, [, other]) => sum + other[by], 0));
  const stack = (by) => element("div", { className: "stack" }, ...totals.map(([verdict, total]) => element("i", {
    title: `${verdict}: ${percent(share(total, by))}`,
    style: `background:${colours.get(verdict)};width:${100 * share(total, by)}%`,
  })));
  const entry = ([verdict, total]) => element("button", { onclick: () => choose(verdict) },
    key("dot", colours.get(verdict), `${verdict}: ${percent(share(total, 0))} of flows, ${percent(share(total, 1))} of bytes`));
  return [
    element("div", { className: "shares" }, "flows", stack(0), "bytes", stack(1)),
    element("div", { className: "legend" }, ...totals.map(entry)),
  ];
}
