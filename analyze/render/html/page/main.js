// The theme follows the system's until the reader chooses one.
function startTheme() {
  const button = byId("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (isDark) => {
    document.documentElement.classList.toggle("dark", isDark);
    button.textContent = isDark ? "Light theme" : "Dark theme";
  };
  system.onchange = () => apply(system.matches);
  button.onclick = () => apply(!document.documentElement.classList.contains("dark"));
  button.hidden = false;
  apply(system.matches);
}

startTheme();
if (data.domains.length > 1) showNodes(data.domains);
if (series.length && data.moments.length) showTimeline();
if (data.crossing) showCrossing(data.crossing);
if (data.flame.leaves.length) showFlame();
if (data.processes.length) showProcesses(data.processes);
