// The crossing's stack, the processes and the nodes.

function frameLine(frame) {
  return html(
    "div",
    { class: frame.lead ? "frame lead" : "frame", title: frame.path ?? "" },
    html("code", {}, frame.place ?? frame.name),
    html("code", {}, frame.place && frame.name),
    frame.source && html("code", { class: "line" }, frame.source),
  );
}

function stackLines({ frames, cut }) {
  settleRoles(frames);
  const runs = [];
  for (const frame of frames) {
    const isFolded = frame.role !== "own" && !frame.lead;
    if (runs.at(-1)?.isFolded !== isFolded) runs.push({ isFolded, lines: [] });
    runs.at(-1).lines.push(frameLine(frame));
  }
  const folded = (lines) => html("details", {}, html("summary", {}, counted(lines.length, "library frame")), ...lines);
  return [
    ...runs.flatMap((run) => (run.isFolded ? [folded(run.lines)] : run.lines)),
    cut && html("div", { class: "frame hint" }, "Outer frames were not recorded."),
  ];
}

function showCrossing(crossing) {
  const { heading, label, sentence, frames, others } = crossing;
  byId("crossing").hidden = false;
  byId("crossing-heading").textContent = heading;
  const isNamedByStack = frames.some((frame) => frame.lead && label === [frame.place, frame.name].join(" ").trim());
  fill(byId("crossing-sentence"), {}, [!isNamedByStack && html("b", {}, `${label}: `), sentence]);
  fill(byId("crossing-frames"), frames.length ? {} : { hidden: "" }, stackLines(crossing));
  const titled = (other) => [html("h3", {}, other.heading), html("div", { class: "stack" }, ...stackLines(other))];
  fill(byId("crossing-others"), {}, others.flatMap(titled));
}

const marked = (isBad, text) => html("span", { class: isBad ? "bad-text" : "" }, isBad && "✕ ", text);

function sortable(name, style, field, cell = (row) => row[field]) {
  return { name, style, cell, key: (row) => row[field] };
}

function showProcesses(processes) {
  byId("processes").hidden = false;
  const where = data.domain_count > 1 ? ` on ${data.domains[shownPlace].host}` : "";
  const kept = data.process_count > processes.length ? `, of which the ${processes.length} largest are here` : "";
  const caveat = processes.length > 1 ? " RSS counts a shared page in each process, so these do not add up." : "";
  const count = counted(data.process_count, "process", "processes");
  byId("processes-summary").textContent = `${count}${where}${kept}.${caveat}`;
  const lifetime = (process) => {
    const span = `from ${duration(process.start_s)} to ${duration(process.end_s)}`;
    const bar = meter(process.start_s / data.duration_s, process.end_s / data.duration_s);
    return html("span", { title: span, role: "img", "aria-label": span }, bar);
  };
  const columns = [
    sortable("pid", "figure", "pid"),
    processes.some((process) => process.rank !== null) && sortable("rank", "figure", "rank"),
    sortable("command", "long", "command", (process) => html("code", {}, process.command)),
    sortable("peak RSS", "figure", "peak_bytes", (process) => (process.peak_bytes ? size(process.peak_bytes) : "")),
    sortable("alive", "short", "start_s", lifetime),
    sortable("ended", "short", "end", (process) => marked(process.killed, process.end)),
  ];
  showTable(byId("processes-table"), columns.filter(Boolean), processes, data.top);
}

function sketch(percents) {
  const d = `M0 100${percents.map((share) => `V${100 - share}h1`).join("")}V100Z`;
  const frame = { class: "sketch", viewBox: `0 0 ${percents.length} 100`, preserveAspectRatio: "none" };
  return svg("svg", { ...frame, "aria-hidden": true }, svg("path", { d }));
}

function showNodes(domains) {
  byId("nodes").hidden = false;
  const shown = domains[shownPlace];
  const hasDetails = (domain) => domain === domains[0] || domain.details;
  const job = (domain) => {
    if (domain === shown) return html("b", { "aria-current": "page" }, domain.job);
    return hasDetails(domain) ? html("a", { href: `#${domains.indexOf(domain) + 1}` }, domain.job) : domain.job;
  };
  byId("nodes-summary").textContent = [
    `${data.domain_count} nodes or tasks, each under its own limit.`,
    data.domain_count > domains.length ? `The worst ${domains.length} are listed.` : "",
    `The rest of this page is about ${shownPlace ? "" : "the worst: "}${shown.job} on ${shown.host}.`,
    domains.some((domain) => domain.details) ? "Follow a job's link for its verdict, chart and stacks." : "",
    domains.some((domain) => domain.dead && !hasDetails(domain)) ? "For one without a link, report on it alone." : "",
  ].join(" ");
  for (const domain of domains) domain.share = domain.peak_bytes / domain.limit_bytes;
  const columns = [
    sortable("node", "short", "host"),
    sortable("job", "short", "job", job),
    { name: "use over its run", style: "short", cell: (domain) => domain.sketch && sketch(domain.sketch) },
    sortable("peak", "figure", "peak_bytes", (domain) => size(domain.peak_bytes)),
    sortable("limit", "figure", "limit_bytes", (domain) => size(domain.limit_bytes)),
    sortable("used", "figure", "share", (domain) => percent(domain.peak_bytes, domain.limit_bytes)),
    sortable("outcome", "short", "verdict", (domain) => marked(domain.bad, domain.verdict.toLowerCase())),
    sortable("largest holder", "long", "largest", (domain) => html("code", {}, domain.largest)),
  ];
  showTable(byId("nodes-table"), columns, domains, Math.max(data.top, shownPlace + 1));
}
