// The flame graph, with its root at the top.

const FRAME_HEIGHT_PX = 24;
const FOLDED_LIBRARY_FRAMES = 4;
const NARROWEST_FRAME = 0.001; // of the graph's width
const NARROWEST_CALLER = 0.005; // what a narrower frame calls shows only after a zoom

const stepTitle = (step) => [step.name, step.place].filter(Boolean).join(" ");

const plainText = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
const flameName = (place) => data.flame.names[place - 1] ?? "";

// What a search finds: the frames that have all its words, and the holders that the page calls so in another place.
// A row that is pasted from the table of holders may start with its layer's number, and go on after its label.
function findMatches(leaves, text) {
  const wanted = plainText(text);
  const row = `${wanted.replace(/^\d /, "")} `;
  const caller = row.match(/ \(from (.+?)\) /)?.[1];
  const words = wanted.split(" ");
  const hasWords = (step) => {
    const known = plainText([stepTitle(step), step.source, flameName(step.package)].join(" "));
    return words.every((word) => known.includes(word));
  };
  const isNamed = ({ label, call, path }) => {
    if (caller && !path.some((step) => plainText(step.place ?? "") === caller)) return false;
    return label.includes(wanted) || call.includes(wanted) || (label && row.startsWith(`${label} `));
  };
  const steps = new Set(wanted ? data.flame.steps.filter(hasWords) : []);
  const hasStep = (leaf) => leaf.path.some((step) => steps.has(step));
  const named = new Set(wanted ? leaves.filter((leaf) => !hasStep(leaf) && isNamed(leaf)) : []);
  return { steps, named, leaves: leaves.filter((leaf) => named.has(leaf) || hasStep(leaf)) };
}

function pathOf(node) {
  const path = [];
  for (; node; node = data.flame.nodes[node - 1][0]) path.push(data.flame.steps[data.flame.nodes[node - 1][1]]);
  return path.reverse();
}

// Folded, a path keeps the user's frames and the library function that the last of them called. Without any frame of
// the user's, it keeps its innermost library frames.
function keptSteps(path, isFolded) {
  const placesOf = (role) => path.flatMap((step, index) => (step.role === role ? [index] : []));
  const own = placesOf("own");
  const called = path.findIndex((step, index) => index > own.at(-1) && step.role === "library" && step.place);
  const libraries = placesOf("library").length ? placesOf("library") : placesOf("runtime");
  const kept = new Set(own.length ? [...own, called] : libraries.slice(-FOLDED_LIBRARY_FRAMES));
  return path.map((step, index) => !isFolded || step.role === "kind" || kept.has(index));
}

// A box's `steps` are its own and those that were folded into it, so that a search finds these too.
function buildTree(leaves, isFolded) {
  const box = (step, parent) => ({ step, parent, children: new Map(), steps: new Set(), resident: 0, requested: 0 });
  const root = box({ name: "all", role: "kind" }, null);
  for (const leaf of leaves) {
    const kept = keptSteps(leaf.path, isFolded);
    let at = root;
    leaf.path.forEach((step, index) => {
      if (kept[index]) {
        if (!at.children.has(step)) at.children.set(step, box(step, at));
        at = at.children.get(step);
      }
      at.steps.add(step);
    });
    leaf.box = at;
    if (leaf.crossed) at.hasCrossed = true;
    for (; at; at = at.parent) {
      at.resident += leaf.resident;
      at.requested += leaf.requested;
    }
  }
  return root;
}

class Flame {
  constructor() {
    this.home = byId("flame");
    this.measure = choices.measure ?? "resident";
    this.leaves = data.flame.leaves.map(([node, resident, requested, crossed, ...places]) => {
      const [label, call] = places.map((place) => plainText(flameName(place)));
      return { path: pathOf(node), resident, requested, crossed, label, call };
    });
    for (const measure of ["resident", "requested"]) byId(`show-${measure}`).onclick = () => this.showMeasure(measure);
    byId("all-frames").checked = Boolean(choices.showsAllFrames);
    byId("all-frames").onchange = () => this.rebuild([]);
    byId("search").value = choices.search ?? "";
    byId("search").oninput = () => this.draw();
    byId("reset").onclick = () => this.reset();
    addEventListener("keydown", (event) => event.key === "Escape" && this.reset());
    byId("flame-crossing").hidden = !this.leaves.some((leaf) => leaf.crossed);
    this.rebuild(choices.zoom ?? []);
  }

  // Zooms along these titles, as far as the graph has them.
  rebuild(titles) {
    this.root = this.zoomed = buildTree(this.leaves, !byId("all-frames").checked);
    for (const title of titles) {
      const child = this.childrenOf(this.zoomed).find((box) => stepTitle(box.step) === title);
      if (!child) break;
      this.zoomed = child;
    }
    this.current = this.zoomed;
    this.showMeasure(this.measure);
  }

  showMeasure(measure) {
    this.measure = measure;
    for (const name of ["resident", "requested"]) byId(`show-${name}`).setAttribute("aria-pressed", name === measure);
    if (!this.zoomed[measure]) this.zoomed = this.root;
    this.draw();
  }

  zoom(box) {
    this.zoomed = this.current = box;
    this.draw();
    this.buttons.get(box).focus();
  }

  reset() {
    const losesFocus = document.activeElement.closest("#flame, #reset");
    byId("search").value = "";
    this.zoomed = this.current = this.root;
    this.draw();
    if (losesFocus) this.buttons.get(this.root).focus();
  }

  childrenOf(box) {
    return [...box.children.values()].sort((a, b) => b[this.measure] - a[this.measure]);
  }

  search() {
    const wanted = byId("search").value.trim();
    const { steps, named, leaves: found } = findMatches(this.leaves, wanted);
    this.matches = new Set([...steps, ...[...named].map((leaf) => leaf.box)]);
    const bytes = sum(found.map((leaf) => leaf[this.measure]));
    const result = `Matches: ${size(bytes)} (${percent(bytes, this.root[this.measure])}).`;
    byId("search-result").textContent = !wanted ? "" : found.length ? result : "Nothing matches.";
  }

  draw() {
    this.search();
    this.buttons = new Map();
    this.depth = 0;
    const callers = [];
    for (let box = this.zoomed.parent; box; box = box.parent) callers.unshift(box);
    callers.forEach((box, depth) => this.addButton(box, 0, 1, depth).classList.add("above"));
    this.place(this.zoomed, 0, 1, callers.length);
    const zoom = [...callers, this.zoomed].slice(1).map((box) => stepTitle(box.step));
    const search = byId("search").value;
    remember({ zoom, search, measure: this.measure, showsAllFrames: byId("all-frames").checked });
    byId("reset").disabled = !zoom.length && !search;
    this.home.replaceChildren();
    this.buttons.forEach((button) => this.home.append(button));
    this.home.style.height = `${(this.depth + 1) * FRAME_HEIGHT_PX}px`;
    const what = this.measure === "resident" ? "in RAM" : "asked for, touched or not,";
    const when = `${data.focus.pid ? `in pid ${data.focus.pid} ` : ""}after ${duration(data.focus.time_s)}`;
    byId("flame-summary").textContent = `${size(this.root[this.measure])} ${what} ${when}.`;
    this.select(this.buttons.has(this.current) ? this.current : this.zoomed);
  }

  place(box, left, width, depth) {
    this.addButton(box, left, width, depth);
    for (const child of width < NARROWEST_CALLER ? [] : this.childrenOf(box)) {
      const part = (width * child[this.measure]) / box[this.measure];
      if (!(part >= NARROWEST_FRAME)) break;
      this.place(child, left, part, depth + 1);
      left += part;
    }
  }

  addButton(box, left, width, depth) {
    const { step } = box;
    const isMatch = [box, ...box.steps].some((own) => this.matches.has(own));
    const details = [step.place, size(box[this.measure])].filter(Boolean).join(" · ");
    const attributes = {
      type: "button",
      tabindex: -1,
      class: `${step.role}${isMatch ? " match" : ""}`,
      style: `left:${100 * left}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT_PX}px`,
      "aria-label": `${step.name} ${details}`,
    };
    const label = width > 0.025 ? [box.hasCrossed && "✕ ", step.name, html("span", {}, ` ${details}`)] : [];
    const button = html("button", attributes, ...label);
    button.onclick = () => this.zoom(box);
    button.onfocus = () => this.select(box);
    button.onpointerenter = () => this.describe(box);
    button.onkeydown = (event) => this.takeKey(event, box);
    this.buttons.set(box, button);
    this.depth = Math.max(this.depth, (box.depth = depth));
    return button;
  }

  // One frame at a time takes the Tab key, so that the graph is one stop on the way through the page.
  select(box) {
    this.buttons.get(this.current)?.setAttribute("tabindex", -1);
    this.buttons.get(box).setAttribute("tabindex", 0);
    this.current = box;
    this.describe(box);
  }

  describe(box) {
    const share = percent(box.resident, this.root.resident);
    const figures = `: ${size(box.resident)} in RAM (${share}), ${size(box.requested)} asked for`;
    const source = html("code", { class: "source" }, box.step.source);
    byId("flame-detail").replaceChildren(html("code", {}, stepTitle(box.step)), figures, source);
  }

  takeKey(event, box) {
    const row = [...this.buttons.keys()].filter((other) => other.depth === box.depth);
    const targets = {
      ArrowUp: box.parent,
      ArrowDown: this.childrenOf(box).find((child) => this.buttons.has(child)),
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
    };
    if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.buttons.get(targets[event.key])?.focus();
  }
}

function showFlame() {
  byId("stacks").hidden = false;
  settleRoles(data.flame.steps);
  new Flame();
}
