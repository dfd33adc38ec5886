// Keeps the page current: when the server's stamp changes, it fetches the page again and changes only what differs.
import { gridStops, prepareGrids, showHint } from "./grid.js";

const light = document.getElementById("live"), judged = document.getElementById("judged");
let source, latest, isFetching;

function show(isLive) {
  const words = isLive ? "● Live" : "○ Not live; reconnecting";
  if (light.textContent !== words) [light.textContent, light.className] = [words, isLive ? "current" : "error"];
}

// Nodes that stay keep their focus, their scroll position, what was typed in them and whether they are open.
function patch(node, next) {
  if (node.isEqualNode(next)) return;
  if (node.nodeName !== next.nodeName || node.id !== next.id || node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(next);
  if (node.matches("form:focus-within")) return;
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    if (name === "open" || node.getAttribute(name) === next.getAttribute(name)) continue;
    if (next.hasAttribute(name)) node.setAttribute(name, next.getAttribute(name));
    else node.removeAttribute(name);
  }
  const had = [...node.childNodes], has = [...next.childNodes];
  has.forEach((child, i) => (i < had.length ? patch(had[i], child) : node.append(child)));
  had.slice(has.length).forEach((child) => child.remove());
}

function take(page) {
  const focused = document.activeElement, address = focused.getAttribute("href"), within = focused.closest("table, nav, main");
  prepareGrids(page, gridStops());
  patch(document.querySelector("main"), page.querySelector("main"));
  // A row that comes or goes above the focused link gives its node to another release.
  if (address && within && (!focused.isConnected || focused.getAttribute("href") !== address)) {
    [...(within.isConnected ? within : document).querySelectorAll("a")].find((a) => a.getAttribute("href") === address)?.focus({ preventScroll: true });
  }
  showHint();
  document.body.dataset.stamp = page.body.dataset.stamp;
}

async function catchUp() {
  if (isFetching) return; // the next notice makes up for it
  const isStale = latest.stamp !== document.body.dataset.stamp || ("timely" in document.body.dataset && latest.judged !== judged.textContent);
  const notice = latest;
  isFetching = true;
  try {
    if (isStale) {
      // A URL with a password in it cannot be fetched; the browser remembers the password.
      const response = await fetch(location.origin + location.pathname + location.search);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!page.body.dataset.stamp) throw new Error("not one of Pawl's pages");
      take(page);
    }
    judged.textContent = notice.judged;
    show(Boolean(source));
  } catch {
    show(false);
  }
  isFetching = false;
  if (latest !== notice) catchUp();
}

// A browser has few connections to one host, so a hidden tab gives up its own.
function connect() {
  source?.close();
  source = undefined;
  if (document.hidden) return;
  const own = (source = new EventSource(new URL("../live", import.meta.url)));
  own.onmessage = ({ data }) => {
    latest = JSON.parse(data);
    catchUp();
  };
  own.onerror = () => {
    show(false);
    // It tries again by itself, except after a proxy's error page.
    if (own.readyState === EventSource.CLOSED) setTimeout(() => source === own && connect(), 3000);
  };
}

prepareGrids(document);
const chosen = document.querySelector(".chosen");
if (chosen) chosen.closest(".scroller").scrollTop = chosen.offsetTop - chosen.closest(".scroller").clientHeight / 2;
document.addEventListener("visibilitychange", connect);
connect();
