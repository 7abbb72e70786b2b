// Who held the memory at the moment that is chosen in the chart.

const focusMoment = nearestMoment(data.focus.time_s);

// The moment that the report is about has fuller rows than the others.
function ledgerAt(index) {
  if (index === focusMoment) {
    const { other_rows: others, unexplained_bytes: unexplained } = data.focus;
    const smaller = data.focus.used_bytes - unexplained - sum(data.focus.rows.map((row) => row.resident_bytes));
    const surplus = data.address_space ? "code, files and reserves" : "unexplained";
    const label = unexplained < 0 ? "not charged to the job" : surplus;
    const rest = [
      others && { label: counted(others, "smaller holder"), resident_bytes: smaller },
      Math.abs(unexplained) >= data.focus.used_bytes / 200 && unexplained && { label, resident_bytes: unexplained },
    ];
    return { ...data.focus, rest: rest.filter(Boolean) };
  }
  const moment = data.moments[index];
  const rows = moment.entries
    .filter((entry, place) => place < data.top && entry[1] >= moment.used_bytes / 100)
    .map(([rank, resident, asked]) => ({ ...data.rows[rank], rank, resident_bytes: resident, requested_bytes: asked }));
  const left = moment.used_bytes - sum(rows.map((row) => row.resident_bytes));
  const rest = left > 0 ? [{ label: REST, resident_bytes: left }] : [];
  return { ...moment, heading: `Who held the memory after ${duration(moment.time_s)}`, rows, rest };
}

function holderName(row) {
  if (row.rank === undefined) return html("span", { class: "hint" }, row.label);
  return html("span", {}, html("code", {}, row.label), row.source && html("code", { class: "source" }, row.source));
}

function holderRemarks(row) {
  const isUntouched = row.requested_bytes > 2 ** 26 && row.resident_bytes <= row.requested_bytes / 100;
  const remarks = [isUntouched && !row.crossed && "asked for, but barely touched", row.remarks].filter(Boolean);
  return html("span", { class: row.crossed ? "bad-text" : "" }, row.crossed && "✕ ", remarks.join(", "));
}

function showHolders(index) {
  const ledger = ledgerAt(index);
  const point = pointAt(ledger.time_s);
  const headroom = point.limit - data.moments[index].used_bytes;
  byId("holders-heading").textContent = ledger.heading;
  byId("holders-summary").textContent = [
    `${size(ledger.used_bytes)} used after ${duration(ledger.time_s)}`,
    headroom > 0 ? `${size(headroom)} of headroom` : headroom < 0 ? `${size(-headroom)} over the limit` : "no headroom",
    point.cache >= 2 ** 20 && `${size(point.cache)} of file cache`,
    point.swap >= 2 ** 20 && `${size(point.swap)} in swap`,
  ]
    .filter(Boolean)
    .join(" · ");
  const share = (row) => meter(0, row.resident_bytes / ledger.used_bytes, layerColour(row.rank ?? null));
  const columns = [
    { name: "", style: "key", cell: (row) => swatch(row.rank ?? null) },
    { name: "holder", style: "long", cell: holderName },
    { name: "in RAM", style: "figure", cell: (row) => size(row.resident_bytes) },
    { name: "share", style: "figure", cell: (row) => percent(row.resident_bytes, ledger.used_bytes) },
    { name: "", style: "short", cell: share },
    { name: "asked for", style: "figure", cell: (row) => (row.requested_bytes ? size(row.requested_bytes) : "") },
    { name: "", style: "remarks", cell: holderRemarks },
  ];
  showTable(byId("holders"), columns, [...ledger.rows, ...ledger.rest]);
}

// Use passes a limit that nothing enforces between two measurements. The crossing was found in the later of them.
function momentOf(event) {
  const isOver = (moment) => moment.time_s >= event.time_s && moment.used_bytes > data.limit_bytes;
  const over = event.fatal ? -1 : data.moments.findIndex(isOver);
  return over < 0 ? nearestMoment(event.time_s) : over;
}

function showTimeline() {
  byId("timeline").hidden = false;
  const peakMoment = nearestMoment(data.peak_s);
  const firsts = data.events.filter((event) => event === data.events.find((other) => other.name === event.name));
  const jumps = new Map(firsts.reverse().map((event) => [momentOf(event), `When ${event.name}`]));
  const isPeakApart = data.peak_bytes > 1.01 * data.moments[focusMoment].used_bytes;
  if (!jumps.has(peakMoment) && (peakMoment === focusMoment || isPeakApart)) jumps.set(peakMoment, "Peak");
  if (!jumps.has(focusMoment)) jumps.set(focusMoment, `After ${duration(data.focus.time_s)}`);
  const buttons = new Map([...jumps].map(([index, name]) => [index, html("button", { type: "button" }, name)]));
  const chart = new Chart((chosen) => {
    remember({ time: chosen === focusMoment ? null : data.moments[chosen].time_s });
    showHolders(chosen);
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
  });
  buttons.forEach((button, index) => (button.onclick = () => chart.choose(index)));
  byId("jumps").append(...buttons.values());
  chart.choose(nearestMoment(choices.time ?? data.focus.time_s));
  chart.draw();
  addEventListener("resize", () => chart.draw());
}
