// Keeps the page current. When the server's stamp changes, the page is fetched again and only what differs is changed.
import "./filters.js";
import { setTabStops, showHint, tabStopHrefs } from "./grid.js";

const RECONNECT_DELAY_MS = 3000;
// The server sends a message every few seconds. After this long without one, the connection counts as stalled.
const SILENCE_LIMIT_MS = 17000;
// The server takes at most pageTimeout in render.go to prepare a page.
const FETCH_LIMIT_MS = 30000;
const CHECK_INTERVAL_MS = 500;

const liveIndicator = document.getElementById("live");
const freshness = document.getElementById("judged");
const staleBanner = document.getElementById("stale");

// The AbortController of the connection to the server, which is undefined while there is none.
let connection;
// When the server was last heard from, or a connection last began or ended.
let lastActivity = Date.now();
// When the page was last known to be current.
let confirmedAt = Date.now();
// The server's latest message, as serveLive in live.go writes it, with the time at which it came.
let latestMessage;
let isRefreshing = false;
let isSignedOut = false;

// A screen reader announces every write to the indicator and the banner, so only changes are written.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showLive() {
  setText(liveIndicator, "● Live");
  liveIndicator.className = "current";
  staleBanner.hidden = true;
}

function showStale() {
  const time = new Date(confirmedAt).toUTCString().replace("GMT", "UTC");
  const next = isSignedOut ? "Your token is no longer accepted." : "Reconnecting…";
  setText(liveIndicator, "○ Not live");
  liveIndicator.className = "error";
  setText(staleBanner.querySelector("b"), `This page may be out of date. It was current on ${time}. ${next}`);
  staleBanner.querySelector("a").hidden = !isSignedOut;
  staleBanner.hidden = false;
}

// Stops trying, so that the browser does not keep asking for a password. Loading the page again makes it ask.
function signOut() {
  isSignedOut = true;
  disconnect();
  showStale();
}

// Fetches one of the dashboard's URLs.
async function request(address, signal) {
  // fetch refuses a URL with a password in it. The browser remembers the password.
  const url = new URL(address);
  url.username = "";
  url.password = "";
  const response = await fetch(url, { signal, cache: "no-store" });
  if (response.status === 401) signOut();
  return response;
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
  const response = await request(location.href, AbortSignal.timeout(FETCH_LIMIT_MS));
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
    confirmedAt = message.receivedAt;
    if (connection && Date.now() - confirmedAt < SILENCE_LIMIT_MS) showLive();
  } catch {
    showStale();
  }
  isRefreshing = false;
  if (latestMessage !== message && !isSignedOut) refresh();
}

function receive(message) {
  if (message.revoked) {
    signOut();
    return;
  }
  lastActivity = Date.now();
  latestMessage = { ...message, receivedAt: lastActivity };
  refresh();
}

// Reads server-sent events until the stream ends. An EventSource would hide the status of a refusal.
async function readMessages(signal) {
  const response = await request(new URL("../live", import.meta.url), signal);
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      receive(JSON.parse(line.slice("data:".length)));
    }
  }
}

function disconnect() {
  connection?.abort();
  connection = undefined;
  lastActivity = Date.now();
}

// Connects to the server, unless the tab is hidden: a browser allows only a few connections to one host.
async function connect() {
  disconnect();
  if (document.hidden || isSignedOut) return;
  const own = new AbortController();
  connection = own;
  // A stream that fails is treated as one that ends.
  await readMessages(own.signal).catch(() => {});
  if (connection === own) {
    disconnect();
    showStale();
  }
}

// Marks a page that has not been confirmed lately, and replaces a connection that has ended or gone silent. It goes by
// the clock rather than by a timer, which would stand still while the computer sleeps.
function checkConnection() {
  if (Date.now() - confirmedAt >= SILENCE_LIMIT_MS) showStale();
  if (Date.now() - lastActivity >= (connection ? SILENCE_LIMIT_MS : RECONNECT_DELAY_MS)) connect();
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
document.addEventListener("visibilitychange", () => {
  checkConnection();
  connect();
});
setInterval(checkConnection, CHECK_INTERVAL_MS);
connect();
