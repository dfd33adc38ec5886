// Makes each grid one tab stop, within which the arrow keys move.

const linksOf = (element) => [...element.querySelectorAll("a")];

// Leaves one link of each grid in the tab order: the one with that grid's address, else the chosen or the first.
export function prepareGrids(root, addresses = []) {
  root.querySelectorAll("[role=grid]").forEach((grid, i) => {
    const links = linksOf(grid);
    const stop = links.find((a) => a.getAttribute("href") === addresses[i]) ?? grid.querySelector("[aria-current]") ?? grid.querySelector("tbody a");
    for (const link of links) link.tabIndex = link === stop ? 0 : -1;
  });
}

export const gridStops = () => [...document.querySelectorAll("[role=grid]")].map((grid) => grid.querySelector("[tabindex='0']")?.getAttribute("href"));

// A title shows only under a pointer, so the keyboard gets it below the matrix.
export function showHint() {
  const link = document.activeElement;
  const hint = link?.closest(".matrix")?.closest("section").querySelector(".hint");
  if (hint) hint.textContent = link.title || "Arrow keys, Home, End, Page Up and Page Down move; Enter opens; / searches.";
}

function destination(link, { key, ctrlKey, metaKey }) {
  const cell = link.closest("td, th"), row = cell.parentElement, grid = row.closest("table");
  // Cells with no release have no link, and are passed over.
  const across = [...row.cells].map((c) => c.querySelector("a")).filter(Boolean);
  const down = [...grid.rows].flatMap((r) => (r.cells[cell.cellIndex] ? linksOf(r.cells[cell.cellIndex]) : []));
  const step = (links, from, by) => links[Math.max(0, Math.min(links.length - 1, links.indexOf(from) + by))];
  const whole = (ctrlKey || metaKey || across.length === 1) && linksOf(grid.tBodies[0]);
  switch (key) {
    case "ArrowLeft": return step(across, cell.querySelector("a"), -1);
    case "ArrowRight": return step(across, cell.querySelector("a"), 1);
    case "ArrowUp": return step(down, link, -1);
    case "ArrowDown": return step(down, link, 1);
    case "PageUp": return step(down, link, -10);
    case "PageDown": return step(down, link, 10);
    case "Home": return (whole || across)[0];
    case "End": return (whole || across).at(-1);
  }
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.altKey || (event.metaKey && key.startsWith("Arrow"))) return; // the browser's own back and forward
  const search = key === "/" && !event.ctrlKey && !event.metaKey && !target.matches("input, select") && document.querySelector("[type=search]");
  const next = search || (target.matches("[role=grid] a") && destination(target, event));
  if (!next) return;
  event.preventDefault();
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest", inline: "nearest" });
});

document.addEventListener("focusin", ({ target }) => {
  if (!target.matches("[role=grid] a")) return;
  for (const stop of target.closest("table").querySelectorAll("[tabindex='0']")) stop.tabIndex = -1;
  target.tabIndex = 0;
  showHint();
});
