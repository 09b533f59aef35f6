
// Keeps the table and the card in step with the page's address, which holds all that a reader chose.

function overview(section) {
  const senders = loadSenders();
  const card = document.getElementById("flow");
  const [body, filter, more, tally] = ["tbody", "input", "#more", "output"].map((selector) => section.querySelector(selector));
  // Flows are numbered from 1, largest first. `versus` is the flow that the open one is compared with.
  const DEFAULTS = { flow: "1", versus: "", sort: "-bytes", filter: "", zoom: "" };
  let [state, matching, shown] = [{}, [], PAGE];

  /** What the address says, with the default for anything that makes no sense. */
  function addressed() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const isFlow = (text) => /^[1-9]\d*$/.test(text) && text <= senders.length;
    const isSound = {
      flow: isFlow,
      versus: isFlow,
      sort: (text) => COLUMNS.some(({ field }) => text.replace(/^-/, "") === field),
      filter: () => true,
      zoom: (text) => /^[\d.]+_[\d.]+$/.test(text) && text.split("_").map(Number).reduce((from, to) => from < to),
    };
    return Object.fromEntries(Object.entries(DEFAULTS).map(([name, usual]) =>
      [name, asked.has(name) && isSound[name](asked.get(name)) ? asked.get(name) : usual]));
  }

  /** Writes `next` into the address. Back undoes a jump, and skips the small steps after one. */
  function remember(next, isJump) {
    const chosen = Object.entries(next).filter(([name, value]) => name === "flow" || value !== DEFAULTS[name]);
    const hash = `#${new URLSearchParams(chosen)}`;
    if (hash !== location.hash) history[isJump ? "pushState" : "replaceState"](null, "", hash);
  }

  function go(changes, isJump = true) {
    const next = { ...state, ...changes };
    render(next);
    remember(next, isJump);
  }

  function render(next) {
    const differs = (...names) => names.some((name) => next[name] !== state[name]);
    const [newList, newCard] = [differs("sort", "filter"), differs("flow", "versus", "zoom")];
    state = next;
    if (newList) {
      [matching, shown] = [selected(senders, state.filter, state.sort), PAGE];
      list();
    }
    if (newCard) open();
    markOpenRow();
  }

  function list() {
    filter.value = state.filter;
    section.querySelectorAll("th").forEach((heading, index) => {
      const { field } = COLUMNS[index];
      heading.ariaSort = { [field]: "ascending", [`-${field}`]: "descending" }[state.sort] ?? null;
    });
    body.replaceChildren(...matching.slice(0, shown).map(rowOf));
    more.hidden = matching.length <= shown;
    more.textContent = `Show more (${shown} of ${matching.length})`;
    tally.textContent = state.filter ? `${matching.length} of ${senders.length} senders match \u201c${state.filter}\u201d.` : "";
  }

  /** The table is one stop for the Tab key: its open row, or else its first. */
  function markOpenRow() {
    const rows = [...body.rows];
    const current = rows.find((row) => row.sender.rank === state.flow - 1);
    for (const row of rows) {
      row.ariaCurrent = row === current ? "true" : null;
      row.tabIndex = row === (current ?? rows[0]) ? 0 : -1;
    }
  }

  function open() {
    const numbers = new Set([state.versus, state.flow].filter(Boolean));
    const label = numbers.size > 1 ? "Stop comparing" : state.versus ? "Now open another sender, or cancel" : "Compare with another sender";
    const compare = element("button", { id: "compare", className: "controls", hidden: senders.length < 2 }, label);
    compare.onclick = () => {
      go({ versus: state.versus ? "" : state.flow });
      (state.versus ? body.querySelector('[tabindex="0"]') ?? filter : card).focus();
    };
    const onView = (view, isJump) => {
      state = { ...state, zoom: view?.join("_") ?? "" };
      remember(state, isJump);
    };
    const view = state.zoom ? state.zoom.split("_").map(Number) : null;
    card.replaceChildren(...cardOf([...numbers].map((number) => senders[number - 1]), compare, view, onView));
  }

  const choose = (row, isJump) => go({ flow: String(row.sender.rank + 1), zoom: "" }, isJump);
  function reveal() {
    card.focus({ preventScroll: true });
    card.scrollIntoView({ block: "start" });
  }

  body.onclick = (event) => {
    const row = event.target.closest("tr");
    // Selecting an address to copy it is no request to leave the table.
    if (!row || !getSelection().isCollapsed) return;
    choose(row, true);
    reveal();
  };
  body.onkeydown = (event) => {
    const row = event.target.closest("tr");
    if (event.key === "ArrowDown" && !row.nextSibling && !more.hidden) more.onclick();
    const at = [...body.rows].findIndex((other) => other.sender === row.sender);
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: body.rows.length - 1, Enter: at }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const next = body.rows[clamp(to, 0, body.rows.length - 1)];
    choose(next, event.key === "Enter");
    if (event.key === "Enter") reveal();
    else next.focus();
  };
  section.querySelector("thead tr").append(...COLUMNS.map(({ field, title, className }) => {
    const [first, second] = className === "figure" ? [`-${field}`, field] : [field, `-${field}`];
    const onclick = () => go({ sort: state.sort === first ? second : first });
    return element("th", { className, onclick }, element("button", {}, title));
  }));
  filter.oninput = () => go({ filter: filter.value }, !state.filter);
  more.onclick = () => {
    shown += 5 * PAGE;
    list();
    markOpenRow();
  };
  document.getElementById("shares").append(...sharesOf((verdict) => go({ filter: state.filter === verdict ? "" : verdict })));

  addEventListener("popstate", () => render(addressed()));
  render(addressed());
  // After a reload or Back, the browser restores the reader's own place.
  const isLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (isLink && location.hash.includes("flow=")) reveal();
}

document.querySelectorAll("#senders").forEach(overview);
