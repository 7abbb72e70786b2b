// The theme follows the system's until the reader chooses one.
function startTheme() {
  const button = byId("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (isDark) => {
    document.documentElement.classList.toggle("dark", isDark);
    button.textContent = isDark ? "Light theme" : "Dark theme";
  };
  system.onchange = () => apply(choices.isDark ?? system.matches);
  button.onclick = () => {
    remember({ isDark: !document.documentElement.classList.contains("dark") });
    apply(choices.isDark);
  };
  button.hidden = false;
  system.onchange();
}

// The markup is the first domain's. Another's waits in a template.
function startDomain() {
  for (const part of shownPlace ? [...byId(`domain-${shownPlace}`).content.children] : []) {
    (part.id ? byId(part.id) : document.querySelector(part.tagName)).replaceWith(part);
  }
  if (shownPlace) document.title = `${data.domains[shownPlace].verdict}: ${data.domains[shownPlace].job} (memtrace)`;
  addEventListener("hashchange", () => {
    remember({ time: null, zoom: [] });
    scrollTo(0, 0);
    location.reload();
  });
}

function verdictText() {
  const texts = (selector, home = document) => [...home.querySelectorAll(selector)].map((node) => node.textContent);
  const entries = (selector) => {
    return [...document.querySelectorAll(`${selector} dl > div`)].map((entry) => {
      const parts = texts("dd > *", entry).filter(Boolean);
      return `${texts("dt", entry)}: ${parts.length ? parts.join(", ") : texts("dd", entry)}`;
    });
  };
  const origin = [texts("header span").join(", "), ...texts("footer p")];
  const paragraphs = [texts("h1, #verdict > p"), entries("#verdict"), entries("#findings"), origin];
  return `${paragraphs.map((lines) => lines.filter(Boolean).join("\n")).filter(Boolean).join("\n\n")}\n`;
}

// A page that is served without TLS has no navigator.clipboard, so this takes the older way.
function startCopy() {
  const button = byId("copy");
  const label = button.textContent;
  button.hidden = false;
  button.onblur = () => (button.textContent = label);
  button.onclick = () => {
    const field = html("textarea", { readonly: "", style: "position:fixed;top:0;opacity:0" }, verdictText());
    document.body.append(field);
    field.select();
    const isCopied = document.execCommand("copy");
    field.remove();
    button.focus();
    button.textContent = isCopied ? "Copied" : "The browser does not allow copying";
  };
}

// A running job's page is written again and again. Reloading waits while text is selected, or a button is down.
function startReloading() {
  const RELOAD_MS = 5000;
  setInterval(() => {
    if (getSelection().type === "Range" || document.querySelector(":active")) return;
    remember({ focused: document.activeElement.id });
    location.reload();
  }, RELOAD_MS);
  if (choices.focused) byId(choices.focused)?.focus({ preventScroll: true });
}

startDomain();
startTheme();
startCopy();
if (data.domains.length > 1) showNodes(data.domains);
if (series.length && data.moments.length) showTimeline();
if (data.crossing) showCrossing(data.crossing);
if (data.flame.leaves.length) showFlame();
if (data.processes.length) showProcesses(data.processes);
if (byId("live")) startReloading();
