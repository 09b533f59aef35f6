"use strict";

// What every page's script uses.

/** A new element. Children that are strings become text, never markup; empty ones are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** A swatch of `shape` and its name, for a legend. */
const key = (shape, colour, name) =>
  element("span", { className: "key" }, element("i", { className: shape, style: `--ink:${colour}` }), name);

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const threeDigits = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 9 });
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

// Paper cannot unfold anything.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
