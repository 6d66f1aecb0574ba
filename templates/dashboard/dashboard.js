"use strict";
// Names come from result files: they reach the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const systems = [...new Set(data.charts.flatMap((chart) => chart.lines.map((line) => line.system)))].sort();
const palette = ["#3b82d6", "#e08a1e", "#9a6ad8", "#1aa39a", "#d6609a", "#8a9a2b", "#a9744f", "#7c8794"];
const colourOf = (system) => palette[systems.indexOf(system) % palette.length];
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const mostRows = 300;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const ladders = [
  { ns: 1e-9, us: 1e-6, ms: 1e-3, s: 1 },
  { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 },
  { "B/s": 1, "kB/s": 1e3, "MB/s": 1e6, "GB/s": 1e9 },
];

function quantity(value, unit) {
  if (value === null) return "";
  const ladder = ladders.find((rungs) => Object.hasOwn(rungs, unit));
  if (ladder) {
    const size = value * ladder[unit];
    unit = Object.keys(ladder).findLast((rung) => Math.abs(size) >= ladder[rung]) ?? unit;
    value = size / ladder[unit];
  }
  return `${Number(value.toPrecision(4))} ${unit === "us" ? "µs" : unit}`.trim();
}

function change(before, after) {
  if (!before || after === null) return "";
  const percent = ((after - before) / Math.abs(before)) * 100;
  return `${percent > 0 ? "+" : ""}${percent.toFixed(1)}%`;
}

function stepVerdict(chart, step) {
  if (!chart.better) return "changed";
  return step.after > step.before === (chart.better === "higher") ? "improved" : "regressed";
}

const hasLink = (commit) => /^https?:\/\//.test(commit.url);

function commitCell(column) {
  const commit = data.commits[column];
  const label = hasLink(commit) ? element("a", { href: commit.url }, commit.label) : commit.label;
  return element("td", {}, label, " ", element("span", { className: "quiet" }, commit.subject));
}

function pointsOf(line) {
  line.parsed ??= line.points.split(";").slice(0, -1).map((point) => {
    const [x, low, y, high] = point.split(" ").map(Number);
    return { x, low, y, high };
  }).sort((a, b) => a.x - b.x);
  return line.parsed;
}

// The steps of the whole history, and the verdicts on the newest run that no step already shows.
function listChanges() {
  const changes = data.charts.flatMap((chart) => chart.lines.flatMap((line) =>
    line.steps.map((step) => ({ chart, system: line.system, verdict: stepVerdict(chart, step), ...step }))));
  const charts = new Map(data.charts.map((chart) => [chart.name, chart]));
  for (const { name, system, verdict, base, new: after, note } of data.newest.benchmarks) {
    const chart = charts.get(name);
    const line = chart?.lines.find((each) => each.system === system);
    if (!line || !["regressed", "improved", "failed"].includes(verdict)) continue;
    const recent = pointsOf(line).slice(-3).map((point) => point.x);
    if (line.steps.some((step) => recent.includes(step.column) && stepVerdict(chart, step) === verdict)) continue;
    const column = verdict === "failed" ? data.commits.length - 1 : recent.at(-1);
    changes.push({ chart, system, verdict, column, before: base, after, note: verdict === "failed" ? note : "" });
  }
  return changes.sort((a, b) => b.column - a.column);
}

const changes = listChanges();
const changedCharts = new Set(changes.map((each) => each.chart));
const firstColumn = () => (Number(byId("range").value) ? Math.max(0, data.commits.length - byId("range").value) : 0);
const systemShown = (system) => byId("system").selectedIndex === 0 || byId("system").value === system;

function datasetsOf(chart, line) {
  const points = pointsOf(line).filter((point) => point.x >= firstColumn());
  const colour = colourOf(line.system);
  const edge = (key) => ({ data: points.map((point) => ({ x: point.x, y: point[key] })), borderWidth: 0, pointRadius: 0, pointHoverRadius: 0 });
  const near = (column) => points.findLast((point) => point.x <= column) ?? points[0];
  const steps = line.steps.filter((step) => step.column >= firstColumn() && points.length);
  const failures = line.failures.filter((column) => column >= firstColumn());
  return [
    edge("low"),
    { ...edge("high"), fill: "-1", backgroundColor: `${colour}30` },
    {
      label: line.system, isMedian: true, data: points, borderColor: colour, backgroundColor: colour,
      borderWidth: 1.5, pointRadius: points.length > 40 ? 0 : 2,
    },
    {
      isStep: true, data: steps.map((step) => ({ x: step.column, y: near(step.column).y })), showLine: false, order: -1,
      pointStyle: "triangle", pointRadius: 7, pointHoverRadius: 7, borderColor: themeColour("card"), clip: 10,
      rotation: steps.map((step) => (step.after > step.before ? 0 : 180)),
      backgroundColor: steps.map((step) => themeColour(stepVerdict(chart, step)) || themeColour("quiet")),
    },
    {
      data: failures.map((x) => ({ x, y: near(x)?.y ?? 0 })), showLine: false, order: -1, clip: 10,
      pointStyle: "crossRot", pointRadius: 5, borderWidth: 2, borderColor: themeColour("regressed"),
    },
  ];
}

function draw(chart) {
  const grid = { color: themeColour("rule"), drawBorder: false };
  const ticks = { color: themeColour("quiet") };
  const commitAt = (x) => data.commits[x] ?? { label: "", date: "", subject: "", url: "" };
  chart.drawn = new Chart(chart.card.querySelector("canvas"), {
    type: "line",
    data: { datasets: chart.lines.filter((line) => systemShown(line.system)).flatMap((line) => datasetsOf(chart, line)) },
    options: {
      animation: false, parsing: false, maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      onClick(event, active, drawn) {
        const commit = active.length && commitAt(drawn.data.datasets[active[0].datasetIndex].data[active[0].index].x);
        if (commit && hasLink(commit)) window.open(commit.url, "_blank", "noopener");
      },
      scales: {
        x: {
          type: "linear", min: firstColumn(), max: Math.max(1, data.commits.length - 1), grid: { display: false },
          ticks: { ...ticks, precision: 0, maxTicksLimit: 5, maxRotation: 0, callback: (x) => commitAt(x).label },
        },
        y: { grace: "8%", grid, ticks: { ...ticks, maxTicksLimit: 5, callback: (y) => quantity(y, chart.unit) } },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          filter: (item) => item.dataset.isMedian,
          callbacks: {
            title: ([item]) => (item ? ["label", "date", "subject"].map((key) => commitAt(item.raw.x)[key].slice(0, 40)).join("  ") : ""),
            label: ({ dataset, raw }) =>
              `${dataset.label} ${quantity(raw.y, chart.unit)} (${quantity(raw.low, chart.unit)} to ${quantity(raw.high, chart.unit)})`,
          },
        },
      },
    },
  });
}

// Only charts near the window exist, so that a long history opens at once.
const chartOfCard = new Map();
const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) {
    const chart = chartOfCard.get(entry.target);
    chart.drawn?.destroy();
    chart.drawn = null;
    if (entry.isIntersecting) draw(chart);
  }
}, { rootMargin: "200px" });

function changeRow({ chart, system, column, before, after, verdict, note }) {
  const numbers = [quantity(before, chart.unit), quantity(after, chart.unit), change(before, after)];
  return element("tr", {},
    element("td", {}, element("a", { href: `#${chart.card.id}` }, chart.name)),
    element("td", {}, system),
    commitCell(column),
    ...numbers.map((text) => element("td", { className: "number" }, text)),
    element("td", { className: verdict, title: note ?? "" }, verdict));
}

function refresh() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  for (const chart of data.charts) {
    const fits = words.every((word) => chart.name.toLowerCase().includes(word));
    const wanted = !byId("changed").checked || changedCharts.has(chart);
    chart.card.hidden = !(fits && wanted && chart.lines.some((line) => systemShown(line.system)));
    watcher.unobserve(chart.card);
    watcher.observe(chart.card);
  }
  const shown = changes.filter((each) => !each.chart.card.hidden && systemShown(each.system) && each.column >= firstColumn());
  const body = byId("changes").tBodies[0];
  body.replaceChildren(...shown.slice(0, mostRows).map(changeRow));
  if (shown.length > mostRows) {
    body.append(element("tr", {}, element("td", { colSpan: 7, className: "quiet" }, `${shown.length - mostRows} older changes: filter to see them`)));
  }
  byId("changes").parentNode.hidden = !shown.length;
  byId("no-changes").hidden = shown.length > 0;
  byId("no-charts").hidden = data.charts.some((chart) => !chart.card.hidden);
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  refresh();
}

function start() {
  const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const newest = data.commits.at(-1);
  byId("extent").textContent = `${counted(data.charts.length, "benchmark")} on ${counted(systems.length, "system")}, ` +
    `${counted(data.commits.length, "commit")} up to ${newest.label} (${newest.date})`;
  const counts = new Map();
  for (const { verdict } of data.newest.benchmarks) counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
  byId("counts").append(element("span", { className: "quiet" }, "Newest run:"),
    ...[...counts].map(([verdict, count]) => element("span", { className: verdict }, `${count} ${verdict}`)));
  byId("warnings").append(...data.newest.warnings.map((warning) => element("p", {}, warning)));
  for (const system of systems.length > 1 ? systems : []) {
    byId("system").append(element("option", { value: system }, system));
    byId("legend").append(element("span", {}, element("i", { style: `background: ${colourOf(system)}` }), system));
  }
  byId("system").hidden = systems.length < 2;

  for (const chart of data.charts) {
    chart.card = element("article", { className: "card", id: encodeURIComponent(chart.name) },
      element("h3", {}, chart.name),
      element("p", { className: "quiet" },
        chart.better ? `${chart.better} is better${chart.guess ? " (a guess)" : ""}` : "a counter"),
      element("div", { className: "plot" }, element("canvas", { role: "img", ariaLabel: `History of ${chart.name}` })));
    chart.card.id = `chart-${chart.card.id}`;
    chartOfCard.set(chart.card, chart);
    byId("charts").append(chart.card);
  }
  byId("controls").addEventListener("input", refresh);
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  byId("theme").addEventListener("click", () => setDark(!document.documentElement.classList.contains("dark")));
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", () => setDark(prefersDark.matches));
  setDark(prefersDark.matches);
}

start();
