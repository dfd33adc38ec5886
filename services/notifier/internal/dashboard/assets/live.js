// Keeps the page current. When the server's stamp changes, the page is fetched again and only what differs is changed.
import { setTabStops, showHint, tabStopHrefs } from "./grid.js";

const RECONNECT_DELAY_MS = 3000;

const liveIndicator = document.getElementById("live");
const freshness = document.getElementById("judged");

// The connection to the server, which is undefined while the tab is hidden.
let eventSource;
// The server's latest message, as serveLive in live.go writes it.
let latestMessage;
let isRefreshing = false;

function showLiveStatus(isLive) {
  const text = isLive ? "● Live" : "○ Not live; reconnecting";
  // A screen reader announces every write to the indicator, so only changes are written.
  if (liveIndicator.textContent !== text) {
    liveIndicator.textContent = text;
    liveIndicator.className = isLive ? "current" : "error";
  }
}

// Changes node to look like next. Nodes that stay keep their focus, their scroll position and what was typed in them.
function patchNode(node, next) {
  if (node.isEqualNode(next)) return;
  const isSameElement = node.nodeType === Node.ELEMENT_NODE && node.nodeName === next.nodeName && node.id === next.id;
  if (!isSameElement) {
    node.replaceWith(next);
    return;
  }
  if (node.matches("form:focus-within")) return;
  patchAttributes(node, next);
  patchChildren(node, next);
}

// Copies the attributes of next to node, except "open", so that a <details> stays as the user left it.
function patchAttributes(node, next) {
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    if (name === "open" || node.getAttribute(name) === next.getAttribute(name)) continue;
    if (next.hasAttribute(name)) {
      node.setAttribute(name, next.getAttribute(name));
    } else {
      node.removeAttribute(name);
    }
  }
}

// Pairs the children of node and next by position.
function patchChildren(node, next) {
  const oldChildren = [...node.childNodes];
  const newChildren = [...next.childNodes];
  newChildren.forEach((child, i) => {
    if (i < oldChildren.length) {
      patchNode(oldChildren[i], child);
    } else {
      node.append(child);
    }
  });
  for (const child of oldChildren.slice(newChildren.length)) {
    child.remove();
  }
}

// Changes the document to look like page, and keeps the focus on the same link.
function applyPage(page) {
  const focused = document.activeElement;
  const focusedHref = focused.getAttribute("href");
  const container = focused.closest("table, nav, main");
  setTabStops(page, tabStopHrefs());
  patchNode(document.querySelector("main"), page.querySelector("main"));
  // If a row was added or removed above the focused link, that link's node belongs to another release.
  const lostFocus = !focused.isConnected || focused.getAttribute("href") !== focusedHref;
  if (focusedHref && container && lostFocus) {
    const links = [...(container.isConnected ? container : document).querySelectorAll("a")];
    links.find((link) => link.getAttribute("href") === focusedHref)?.focus({ preventScroll: true });
  }
  showHint();
  document.body.dataset.stamp = page.body.dataset.stamp;
}

// Reports whether a message shows the page to be out of date. A page that shows times is out of date after any round.
function isOutOfDate(message) {
  if (message.stamp !== document.body.dataset.stamp) return true;
  return "timely" in document.body.dataset && message.judged !== freshness.textContent;
}

async function fetchPage() {
  // fetch refuses a URL with a password in it, so location.href cannot be used. The browser remembers the password.
  const response = await fetch(location.origin + location.pathname + location.search);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.body.dataset.stamp) throw new Error("not one of Pawl's pages");
  return page;
}

// Brings the page up to date with latestMessage.
async function refresh() {
  // The refresh that is under way checks for a newer message when it ends.
  if (isRefreshing) return;
  const message = latestMessage;
  isRefreshing = true;
  try {
    if (isOutOfDate(message)) {
      applyPage(await fetchPage());
    }
    freshness.textContent = message.judged;
    showLiveStatus(Boolean(eventSource));
  } catch {
    showLiveStatus(false);
  }
  isRefreshing = false;
  if (latestMessage !== message) refresh();
}

// Connects to the server, unless the tab is hidden: a browser allows only a few connections to one host.
function connect() {
  eventSource?.close();
  eventSource = undefined;
  if (document.hidden) return;
  const source = new EventSource(new URL("../live", import.meta.url));
  eventSource = source;
  source.onmessage = ({ data }) => {
    latestMessage = JSON.parse(data);
    refresh();
  };
  source.onerror = () => {
    showLiveStatus(false);
    // An EventSource reconnects by itself, except after a proxy's error page.
    if (source.readyState !== EventSource.CLOSED) return;
    setTimeout(() => {
      if (eventSource === source) connect();
    }, RECONNECT_DELAY_MS);
  };
}

// On a release's page, scrolls the list of clusters so that the chosen cluster is in the middle.
function scrollToChosenCluster() {
  const chosen = document.querySelector(".chosen");
  if (!chosen) return;
  const scroller = chosen.closest(".scroller");
  scroller.scrollTop = chosen.offsetTop - scroller.clientHeight / 2;
}

setTabStops(document);
scrollToChosenCluster();
document.addEventListener("visibilitychange", connect);
connect();
