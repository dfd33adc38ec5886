// Keyboard navigation. Each table with role="grid" is one tab stop, within which the arrow keys move between links.

const KEYBOARD_HELP = "Arrow keys, Home, End, Page Up and Page Down move; Enter opens; / searches.";
const LINKS_PER_PAGE = 10;

const linksIn = (element) => [...element.querySelectorAll("a")];

// Leaves one link of each grid in the tab order: the link whose href is given for that grid, or else the current
// link, or else the first.
export function setTabStops(root, hrefs = []) {
  root.querySelectorAll("[role=grid]").forEach((grid, i) => {
    const links = linksIn(grid);
    const tabStop =
      links.find((link) => link.getAttribute("href") === hrefs[i]) ??
      grid.querySelector("[aria-current]") ??
      grid.querySelector("tbody a");
    for (const link of links) {
      link.tabIndex = link === tabStop ? 0 : -1;
    }
  });
}

// Returns the href of each grid's tab stop, in the form that setTabStops takes.
export function tabStopHrefs() {
  const grids = [...document.querySelectorAll("[role=grid]")];
  return grids.map((grid) => grid.querySelector("[tabindex='0']")?.getAttribute("href"));
}

// Shows the focused link's title below the matrix, because browsers show a title only under the pointer.
export function showHint() {
  const link = document.activeElement;
  const hint = link?.closest(".matrix")?.closest("section").querySelector(".hint");
  if (hint) {
    hint.textContent = link.title || KEYBOARD_HELP;
  }
}

// Returns the link that is offset places after from, stopping at either end of links.
function linkAtOffset(links, from, offset) {
  const index = links.indexOf(from) + offset;
  return links[Math.max(0, Math.min(links.length - 1, index))];
}

// Returns the link that a key moves to from link, or undefined if the key does not move.
function linkAfterKey(link, { key, ctrlKey, metaKey }) {
  const cell = link.closest("td, th");
  const row = cell.parentElement;
  const grid = row.closest("table");
  // A cell without a release has no link, and is skipped.
  const rowLinks = [...row.cells].map((c) => c.querySelector("a")).filter(Boolean);
  const columnCells = [...grid.rows].map((r) => r.cells[cell.cellIndex]).filter(Boolean);
  const columnLinks = columnCells.flatMap(linksIn);
  // Home and End stay within the row, unless a modifier is held or the row has only one link.
  const coversGrid = ctrlKey || metaKey || rowLinks.length === 1;
  const homeEndLinks = coversGrid ? linksIn(grid.tBodies[0]) : rowLinks;
  switch (key) {
    case "ArrowLeft":
      return linkAtOffset(rowLinks, cell.querySelector("a"), -1);
    case "ArrowRight":
      return linkAtOffset(rowLinks, cell.querySelector("a"), 1);
    case "ArrowUp":
      return linkAtOffset(columnLinks, link, -1);
    case "ArrowDown":
      return linkAtOffset(columnLinks, link, 1);
    case "PageUp":
      return linkAtOffset(columnLinks, link, -LINKS_PER_PAGE);
    case "PageDown":
      return linkAtOffset(columnLinks, link, LINKS_PER_PAGE);
    case "Home":
      return homeEndLinks[0];
    case "End":
      return homeEndLinks.at(-1);
  }
}

// Returns the element that a key press should focus, or nothing if the key is left to the browser.
function elementAfterKey(event) {
  const { target, key } = event;
  const isBackOrForward = event.altKey || (event.metaKey && key.startsWith("Arrow"));
  if (isBackOrForward) return undefined;
  const isSearchKey = key === "/" && !event.ctrlKey && !event.metaKey && !target.matches("input, select");
  if (isSearchKey) return document.querySelector("[type=search]");
  return target.matches("[role=grid] a") ? linkAfterKey(target, event) : undefined;
}

document.addEventListener("keydown", (event) => {
  const next = elementAfterKey(event);
  if (!next) return;
  event.preventDefault();
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest", inline: "nearest" });
});

// The link that gets the focus becomes its grid's tab stop.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches("[role=grid] a")) return;
  for (const tabStop of target.closest("table").querySelectorAll("[tabindex='0']")) {
    tabStop.tabIndex = -1;
  }
  target.tabIndex = 0;
  showHint();
});
