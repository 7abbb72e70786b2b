// Memory over time, stacked by holder.

const MOST_LAYERS = 7;
const REST = data.address_space ? "the rest, or mapped but not in RAM" : "the rest";
const series = data.series.map(([time, used, limit, cache, swap]) => ({ time, used, limit, cache, swap }));
const layerCount = data.rows.slice(0, MOST_LAYERS).filter((row) => row.most_bytes >= data.peak_bytes / 50).length;
const layerColour = (rank) => (rank !== null && rank < layerCount ? `var(--layer-${rank})` : "var(--rest)");

function swatch(rank) {
  const isLayer = rank !== null && rank < layerCount;
  const style = `background:${layerColour(rank)}${rank === 0 ? ";color:#fff" : ""}`;
  return html("i", { class: "swatch", style }, isLayer ? rank + 1 : "");
}

// The last reading at or before that time. A kill shares its time with the first reading after it, which is lower.
function pointAt(time) {
  const isBetter = (point, found) => point.time <= time && (point.time > found.time || point.used > found.used);
  return series.reduce((found, point) => (isBetter(point, found) ? point : found));
}

function nearestMoment(time) {
  const gap = (index) => Math.abs(data.moments[index].time_s - time);
  return data.moments.reduce((best, _, index) => (gap(index) < gap(best) ? index : best), 0);
}

// Use is read more often than holders are measured. Between two measurements the layers move as use does, so that a
// sudden step is not drawn as a slope. Nothing says whose memory went in a fall: a brief one is taken from the layers
// that come and go, and a long one has no layers until the next measurement. Gives the top of each layer.
function layerTops(point) {
  const next = data.moments.findIndex((moment) => moment.time_s >= point.time);
  const after = data.moments.at(next);
  const before = next > 0 && after.time_s > point.time ? data.moments[next - 1] : after;
  const step = after.used_bytes - before.used_bytes;
  const progress = step ? clamp((point.used - before.used_bytes) / step, 0, 1) : 0;
  const sizes = Array.from({ length: layerCount }, (_, rank) => {
    return heldAt(before, rank) * (1 - progress) + heldAt(after, rank) * progress;
  });
  const isNear = (moment) => Math.abs(moment.used_bytes - point.used) <= moment.used_bytes / 10;
  const isLong = (next < 0 ? series.at(-1).time : after.time_s) - before.time_s > series.at(-1).time / 50;
  const isUnmeasured = isLong && point.used < before.used_bytes && !isNear(before) && !isNear(after);
  let top = 0;
  return stackingOrder.map((rank) => (isUnmeasured ? 0 : Math.min((top += sizes[rank]), point.used)));
}

const heldAt = (moment, rank) => moment.entries.find((entry) => entry[0] === rank)?.[1] ?? 0;

// What comes and goes lies on top, and of the rest what came first lies lowest, so that few layers lift others.
const stackingOrder = Array.from({ length: layerCount }, (_, rank) => {
  const shares = data.moments.map((moment) => heldAt(moment, rank) / data.rows[rank].most_bytes);
  const rises = sum(shares.map((share, index) => Math.max(share - (shares[index - 1] ?? 0), 0)));
  return { rank, rises: Math.round(rises), arrival: shares.findIndex((share) => share >= 0.5) };
})
  .sort((a, b) => a.rises - b.rises || a.arrival - b.arrival || a.rank - b.rank)
  .map((layer) => layer.rank);

function timeTicks(end, most) {
  const steps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200];
  steps.push(...[0.5, 1, 2, 3, 6, 12, 24, 48].map((hours) => hours * 3600));
  const step = steps.find((candidate) => end / candidate <= most) ?? Math.ceil(end / most / 86400) * 86400;
  const [unit, name] = step >= 86400 ? [86400, "d"] : step >= 1800 ? [3600, "h"] : step >= 60 ? [60, "min"] : [1, "s"];
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => {
    return { time: i * step, label: `${Number(((i * step) / unit).toFixed(3))} ${name}` };
  });
}

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

class Chart {
  constructor(onChoose) {
    this.home = byId("chart");
    this.onChoose = onChoose;
    this.tops = series.map(layerTops);
    this.end = Math.max(series.at(-1).time, data.moments.at(-1).time_s, ...data.events.map((e) => e.time_s), 0.001);
    this.isFarBelowLimit = data.limit_bytes > 2.5 * data.peak_bytes && !data.events.length;
    this.home.setAttribute("aria-valuemax", data.moments.length - 1);
    this.home.onkeydown = (event) => this.takeKey(event);
    this.home.onpointerdown = this.home.onpointermove = (event) => this.takePointer(event);
    this.home.onclick = (event) => this.takePointer(event);
    this.home.onpointerleave = () => this.guide.replaceChildren();
    byId("scale-choice").hidden = !this.isFarBelowLimit;
    byId("scale").checked = Boolean(choices.isScaled);
    byId("scale").onchange = () => {
      remember({ isScaled: byId("scale").checked });
      this.draw();
    };
    this.showLegend();
  }

  showLegend() {
    const item = (mark, text) => html("li", {}, mark, text);
    const plain = (style, text) => item(html("i", { class: `swatch ${style}` }), text);
    const hasAny = (field) => series.some((point) => point[field] > data.peak_bytes / 100);
    fill(byId("chart-legend"), {}, [
      ...data.rows.slice(0, layerCount).map((row, rank) => item(swatch(rank), row.label)),
      plain("", data.address_space ? REST : `${REST}, or not measured`),
      hasAny("cache") && plain("cache", "file cache (can be given back)"),
      hasAny("swap") && plain("swap", "in swap"),
      plain("headroom", "headroom"),
    ]);
  }

  draw() {
    const width = (this.width = Math.max(this.home.clientWidth, 260));
    const showsLimit = !this.isFarBelowLimit || byId("scale").checked;
    const most = Math.max(showsLimit ? Math.max(data.limit_bytes, data.peak_bytes) : data.peak_bytes * 1.25, 4096);
    const box = (this.box = { left: 64, right: width - 14, top: 28, bottom: 276 });
    this.x = (time) => box.left + (time / this.end) * (box.right - box.left);
    this.y = (bytes) => box.bottom - Math.min(bytes / most, 1) * (box.bottom - box.top);
    this.cursor = svg("g", { class: "cursor" });
    this.guide = svg("g");
    this.discs = [];
    const hatch = { id: "hatch", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
    const limitText = `limit ${size(data.limit_bytes)}${showsLimit ? "" : " is above this chart"}`;
    const picture = svg(
      "svg",
      { viewBox: `0 0 ${width} ${data.marks.length ? 322 : 300}`, "aria-hidden": true },
      svg("pattern", hatch, svg("path", { class: "hatch", d: "M1 0V5" })),
      this.area((point) => point.limit, { class: "headroom" }),
      ...this.axes(most, width),
      this.area((point) => point.used + point.cache, { fill: "url(#hatch)" }),
      this.area((point) => point.used, { fill: "var(--rest)" }),
      ...this.layers(),
      svg("path", { class: "used", d: this.line((point) => point.used) }),
      series.some((point) => point.swap) && svg("path", { class: "swap", d: this.line((point) => point.swap) }),
      showsLimit && svg("path", { class: "limit", d: this.line((point) => point.limit) }),
      svg("text", { class: showsLimit ? "alarm" : "", x: box.left + 4, y: this.y(data.limit_bytes) - 7 }, limitText),
      this.marks(),
      this.cursor,
      ...stackingOrder.flatMap((rank, level) => this.number(rank, level)),
      ...data.events.flatMap((event, index) => this.event(event, index === 0)),
      this.guide,
    );
    this.home.replaceChildren(picture);
    const labels = [...picture.querySelectorAll(":scope > text")];
    labels.forEach((label) => this.keepInside(label));
    const [limitLabel, eventLabel] = labels.filter((label) => label.classList.contains("alarm"));
    if (eventLabel && overlap(limitLabel.getBBox(), eventLabel.getBBox())) eventLabel.setAttribute("dy", 36);
    this.drawCursor();
  }

  keepInside(label) {
    const { x, width } = label.getBBox();
    label.setAttribute("dx", Math.max(Math.min(this.width - x - width - 1, 0), 1 - x));
  }

  // Memory is written page by page and given back at once, so a fall is a step however far apart the readings are.
  line(valueOf) {
    const segment = (point, index) => {
      const [x, y] = [this.x(point.time), this.y(valueOf(point, index))].map((place) => place.toFixed(1));
      return !index ? `M${x} ${y}` : point.used < series[index - 1].used ? `H${x}V${y}` : `L${x} ${y}`;
    };
    return series.map(segment).join("");
  }

  area(valueOf, attributes) {
    return svg("path", { d: `${this.line(valueOf)}V${this.box.bottom}H${this.x(series[0].time)}Z`, ...attributes });
  }

  layers() {
    const layer = (rank, level) => {
      return this.area((_, index) => this.tops[index][level], { class: "layer", fill: layerColour(rank) });
    };
    return stackingOrder.map(layer).reverse();
  }

  axes(most, width) {
    const { left, right, bottom } = this.box;
    const step = 2 ** Math.ceil(Math.log2(most / 6));
    const marks = [];
    for (let bytes = 0; bytes <= most; bytes += step) {
      marks.push(svg("path", { class: "grid", d: `M${left} ${this.y(bytes)}H${right}` }));
      marks.push(svg("text", { x: left - 8, y: this.y(bytes) + 4, "text-anchor": "end" }, bytes ? size(bytes) : "0"));
    }
    for (const { time, label } of timeTicks(this.end, width / 100)) {
      const anchor = this.x(time) > right - 12 ? "end" : "middle";
      marks.push(svg("path", { class: "grid", d: `M${this.x(time)} ${bottom}v5` }));
      marks.push(svg("text", { x: this.x(time), y: bottom + 19, "text-anchor": anchor }, label));
    }
    return marks;
  }

  // The job's own marks stand in a strip below the times. Each has a tick, and its text if there is room.
  marks() {
    const [top, letterWidth, mostLetters] = [this.box.bottom + 28, 7, 24];
    let freeFrom = 0;
    const shown = data.marks.filter((mark) => mark.time_s <= this.end);
    const parts = shown.flatMap((mark) => {
      const x = this.x(mark.time_s);
      const text = mark.text.length > mostLetters ? `${mark.text.slice(0, mostLetters - 1)}…` : mark.text;
      const fits = !mark.minor && x >= freeFrom && x + text.length * letterWidth < this.width;
      if (fits) freeFrom = x + text.length * letterWidth + 12;
      const tick = svg("path", { class: "mark", d: `M${x} ${top - 4}v${fits ? 18 : 4}` });
      return fits ? [tick, svg("text", { x: x + 3, y: top + 13 }, text)] : [tick];
    });
    return svg("g", { class: "marks" }, ...parts);
  }

  // A layer's number goes where the layer is thickest around it, and clear of the other numbers.
  number(rank, level) {
    const edgesAt = (x) => {
      const next = series.findIndex((point) => this.x(point.time) >= x);
      if (next < 1) return [0, 0];
      const [from, to] = [next - 1, next].map((index) => this.x(series[index].time));
      const part = series[next].used < series[next - 1].used ? 0 : (x - from) / (to - from);
      const edge = (at) => this.y((this.tops[next - 1][at] ?? 0) * (1 - part) + (this.tops[next][at] ?? 0) * part);
      return [edge(level), edge(level - 1)];
    };
    let best = { room: 2 };
    for (let x = this.box.left + 12; x < this.box.right - 8; x += 3) {
      const edges = [x, x - 10, x + 10].map(edgesAt);
      const y = (edges[0][0] + edges[0][1]) / 2;
      const room = sum(edges.map(([top, bottom]) => 2 * Math.max(Math.min(y - top, bottom - y), 0))) / edges.length;
      const isFree = this.discs.every((other) => Math.hypot(other.x - x, other.y - y) > 20);
      if (isFree && room > best.room + 1) best = { room, x, y: Math.min(y, this.box.bottom - 8) };
    }
    if (!best.x) return [];
    this.discs.push(best);
    const disc = svg("circle", { class: "disc", cx: best.x, cy: best.y, r: 8 });
    return [disc, svg("text", { class: "number", x: best.x, y: best.y + 4 }, rank + 1)];
  }

  event(event, isNamed) {
    const x = this.x(event.time_s);
    const y = this.y(event.fatal ? pointAt(event.time_s).used : data.limit_bytes);
    const d = event.fatal ? `M${x - 6} ${y - 6}l12 12m0 -12l-12 12` : `M${x} ${y - 6}l6 6l-6 6l-6 -6z`;
    const isLate = x > (this.box.left + this.box.right) / 2;
    const place = { x: isLate ? x - 4 : Math.max(x + 4, this.box.left + 110), "text-anchor": isLate ? "end" : "start" };
    const name = `${event.name} after ${duration(event.time_s)}`;
    return [svg("path", { class: "event", d }), isNamed && svg("text", { class: "alarm", y: y - 12, ...place }, name)];
  }

  drawCursor() {
    const x = this.x(data.moments[this.chosen].time_s);
    const { top, bottom } = this.box;
    this.cursor.replaceChildren(svg("path", { d: `M${x} ${top}V${bottom}l5 7h-10l5 -7` }));
  }

  choose(index) {
    this.chosen = clamp(index, 0, data.moments.length - 1);
    const moment = data.moments[this.chosen];
    this.home.setAttribute("aria-valuenow", this.chosen);
    this.home.setAttribute("aria-valuetext", `${size(moment.used_bytes)} after ${duration(moment.time_s)}`);
    if (this.cursor) this.drawCursor();
    this.onChoose(this.chosen);
  }

  takeKey(event) {
    const page = Math.ceil(data.moments.length / 10);
    const steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -page, PageUp: page };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.choose(this.chosen + step);
  }

  // A finger may be about to scroll the page, so only its tap counts.
  takePointer(event) {
    if (event.pointerType !== "mouse" && event.type !== "click") return;
    const { left, right, top, bottom } = this.box;
    const x = clamp(event.clientX - this.home.getBoundingClientRect().left, left, right);
    const time = ((x - left) / (right - left)) * this.end;
    const point = pointAt(time);
    const mark = data.marks.findLast((candidate) => candidate.time_s <= time);
    const when = mark ? `${duration(time)}, ${mark.text.slice(0, 40)}` : duration(time);
    const text = `${when}: ${size(point.used)} used, ${size(point.limit - point.used)} of headroom`;
    const isLate = x > (left + right) / 2;
    const place = { x: x + (isLate ? -8 : 8), y: top + 18, "text-anchor": isLate ? "end" : "start" };
    const guide = svg("path", { class: "guide", d: `M${x} ${top}V${bottom}` });
    this.guide.replaceChildren(guide, svg("text", { class: "readout", ...place }, text));
    this.keepInside(this.guide.lastChild);
    if (event.buttons & 1 || event.type === "click") this.choose(nearestMoment(time));
  }
}
