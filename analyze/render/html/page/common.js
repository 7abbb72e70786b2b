"use strict";
// The files of this folder become one script. Users' text reaches the page only as text nodes, never as markup.

// Of several nodes or jobs, the address says which one the page is about: "#2" is the second in the list.
const page = JSON.parse(document.getElementById("data").textContent);
const askedPlace = Number(location.hash.slice(1)) - 1;
const shownPlace = page.domains[askedPlace]?.details ? askedPlace : 0;
const data = { ...page, ...page.domains[shownPlace].details };

// What the reader has chosen. It is kept in the tab's history, and so outlasts a reload.
const choices = { ...history.state };

function remember(changes) {
  Object.assign(choices, changes);
  try {
    history.replaceState(choices, "");
  } catch {
    // A browser may limit how often that is done. The next change, or the reload, brings it up to date.
  }
}

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

// The parser knows SVG's namespace, so the page need not spell out an address.
const SVG_NAMESPACE = Object.assign(html("template"), { innerHTML: "<svg></svg>" }).content.firstChild.namespaceURI;

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

// As in the text report.
function size(bytes) {
  if (bytes < 0) return `−${size(-bytes)}`;
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  let unit = 0;
  for (; value >= 1023.5; unit++) value /= 1024;
  const wantsTenths = unit > 1 ? value < 99.95 : unit === 1 && value < 9.95;
  return `${Number(value.toFixed(wantsTenths ? 1 : 0))} ${["KiB", "MiB", "GiB", "TiB", "PiB", "EiB", "ZiB"][unit]}`;
}

function duration(seconds) {
  if (seconds > 0 && seconds < 0.01) return `${Math.ceil(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(!seconds || seconds >= 10 ? 0 : seconds >= 1 ? 1 : 2)} s`;
  const count = (unit, base) => Math.floor(seconds / unit) % base;
  if (seconds < 3600) return `${count(60, 60)} min ${count(1, 60)} s`;
  if (seconds < 48 * 3600) return `${count(3600, 48)} h ${count(60, 60)} min`;
  return `${count(86400, Infinity)} d ${count(3600, 24)} h`;
}

function percent(part, whole) {
  return `${whole ? Math.round((100 * part) / whole) : 0}%`;
}

// A program without lines counts as the user's own where nothing else does. Else it is an interpreter, or the like.
function settleRoles(frames) {
  const role = frames.some((frame) => frame.role === "own") ? "library" : "own";
  for (const frame of frames) frame.role = frame.role === "program" ? role : frame.role;
}

function meter(start, end, colour) {
  const [from, to] = [start, end].map((share) => 100 * clamp(share || 0, 0, 1));
  const style = `margin-left:${Math.min(from, 99)}%;width:${to - from}%${colour ? `;background:${colour}` : ""}`;
  return html("span", { class: "meter", "aria-hidden": true }, html("i", { style }));
}

// A column is {name, style, cell(row)}, and can be sorted by if it has key(row). Rows beyond `most` wait for a button.
function showTable(home, columns, rows, most = Infinity, order = null) {
  const redraw = (newMost, newOrder, focused) => {
    showTable(home, columns, rows, newMost, newOrder);
    home.querySelectorAll("th button")[focused]?.focus({ preventScroll: true });
  };
  const heading = (column) => {
    const cell = html("th", { class: column.style, scope: "col" });
    if (!column.key) return fill(cell, {}, [column.name]);
    const isSorted = order?.column === column;
    const sign = isSorted ? -order.sign : column.style === "figure" ? -1 : 1;
    const button = html("button", { type: "button" }, column.name);
    button.onclick = () => redraw(most, { column, sign }, columns.filter((other) => other.key).indexOf(column));
    return fill(cell, isSorted ? { "aria-sort": order.sign > 0 ? "ascending" : "descending" } : {}, [button]);
  };
  const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const sorted = [...rows];
  if (order) sorted.sort((a, b) => order.sign * compare(order.column.key(a), order.column.key(b)));
  const line = (row) => {
    const field = ({ name, style, cell }) => html("td", { class: style, "data-name": name }, cell(row));
    return html("tr", {}, ...columns.map(field));
  };
  const head = html("thead", {}, html("tr", {}, ...columns.map(heading)));
  home.replaceChildren(html("table", {}, head, html("tbody", {}, ...sorted.slice(0, most).map(line))));
  if (rows.length > most) {
    const more = html("button", { type: "button", class: "more" }, `Show ${rows.length - most} more`);
    more.onclick = () => redraw(Infinity, order, 0);
    home.append(more);
  }
}
