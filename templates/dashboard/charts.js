"use strict";
/* global data, element, quantity, commitLabel, pointsOf, runAt, lookOf, swatch, stepVerdict */
/* exported drawChart, columnsOf, evidenceAt */
// A benchmark's chart, and the evidence for one of its points.

const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// The benchmark's own failures, and those of its job while the benchmark was part of it.
function failuresOf(line) {
  if (line.allFailures) return line.allFailures;
  const tried = new Set([...pointsOf(line), ...line.failures].map((point) => point.x));
  let isPart = false;
  line.allFailures = [...line.failures];
  for (const run of data.systems.find((system) => system.name === line.system).runs) {
    if (run.failure === undefined) isPart = tried.has(run.column);
    else if (!line.failures.some(({ x }) => x === run.column) && (isPart || tried.has(run.column))) line.allFailures.push({ x: run.column, reason: run.failure });
  }
  return line.allFailures;
}

function columnsOf(lines, firstColumn) {
  const columns = new Set(lines.flatMap((line) => [...pointsOf(line), ...failuresOf(line)].map((point) => point.x)));
  return [...columns].filter((column) => column >= firstColumn).sort((a, b) => a - b);
}

function datasetsOf(chart, line, firstColumn, hasBand) {
  const points = pointsOf(line).filter((point) => point.x >= firstColumn);
  const { colour, dash } = lookOf(line.system);
  const edge = (key) => ({ data: hasBand ? points.map((point) => ({ x: point.x, y: point[key] })) : [], borderWidth: 0, pointRadius: 0, pointHoverRadius: 0 });
  const near = (column) => points.findLast((point) => point.x <= column) ?? points[0];
  const steps = line.steps.filter((step) => step.column >= firstColumn && points.length);
  const mark = { showLine: false, order: -1, clip: 10, system: line.system };
  return [
    edge("low"),
    { ...edge("high"), fill: "-1", backgroundColor: `${colour}30` },
    {
      label: line.system, system: line.system, isMedian: true, data: points, borderColor: colour, backgroundColor: colour, borderDash: dash,
      borderWidth: 1.5, pointRadius: points.length > 40 ? 0 : 2, clip: 10,
    },
    {
      ...mark, isStep: true, data: steps.map((step) => ({ x: step.column, y: near(step.column).y })),
      pointStyle: "triangle", pointRadius: 7, pointHoverRadius: 7, borderColor: themeColour("card"),
      rotation: steps.map((step) => (step.after > step.before ? 0 : 180)),
      backgroundColor: steps.map((step) => themeColour(stepVerdict(chart, step)) || themeColour("quiet")),
    },
    {
      ...mark, isRepeat: true, data: points.filter((point) => data.commits[point.x].is_repeat),
      pointRadius: 4.5, borderWidth: 1.5, borderColor: colour, backgroundColor: "transparent",
    },
    {
      ...mark, isFailure: true,
      data: failuresOf(line).filter(({ x }) => x >= firstColumn).map((failure) => ({ ...failure, y: near(failure.x)?.y ?? 0 })),
      pointStyle: "crossRot", pointRadius: 6, pointHoverRadius: 7, borderWidth: 2, pointHoverBorderWidth: 2, borderColor: themeColour("regressed"),
    },
  ];
}

const spreadOf = (point, unit) => `${quantity(point.y, unit)} (${quantity(point.low, unit)} to ${quantity(point.high, unit)})`;
const placeOf = (run) => [run.measured && `measured ${run.measured}`, run.node && `on ${run.node}`].filter(Boolean).join(" ");

// A rule through the column whose evidence is shown.
const selectionRule = (chart) => ({
  afterDraw({ ctx, scales, chartArea }) {
    if (chart.selected === undefined) return;
    ctx.fillStyle = themeColour("quiet");
    ctx.fillRect(scales.x.getPixelForValue(chart.selected), chartArea.top, 1, chartArea.height);
  },
});

function drawChart(chart, lines, firstColumn) {
  const mostBands = 4;
  const grid = { color: themeColour("rule"), drawBorder: false };
  const ticks = { color: themeColour("quiet") };
  const commitAt = (x) => data.commits[x] ?? { label: "", subject: "" };
  return new Chart(chart.card.querySelector("canvas"), {
    type: "line",
    data: { datasets: lines.flatMap((line) => datasetsOf(chart, line, firstColumn, lines.length <= mostBands)) },
    plugins: [selectionRule(chart)],
    options: {
      animation: false, parsing: false, maintainAspectRatio: false,
      events: ["mousemove", "mouseout"],
      interaction: { mode: "nearest", axis: lines.length > mostBands ? "xy" : "x", intersect: false },
      scales: {
        x: {
          type: "linear", min: firstColumn, max: Math.max(1, data.commits.length - 1), grid: { display: false },
          ticks: { ...ticks, precision: 0, maxTicksLimit: 5, maxRotation: 0, includeBounds: false, autoSkipPadding: 16, callback: (x) => commitAt(x).label.slice(0, 12) },
        },
        y: { grace: "8%", grid, ticks: { ...ticks, maxTicksLimit: 5, callback: (y) => quantity(y, chart.unit) } },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          filter: (item) => item.dataset.isMedian || item.dataset.isFailure,
          callbacks: {
            title: ([item]) => (item ? `${commitAt(item.raw.x).label}  ${commitAt(item.raw.x).subject.slice(0, 40)}` : ""),
            label: ({ dataset, raw }) => [
              `${dataset.system} ${dataset.isFailure ? `failed: ${raw.reason.slice(0, 40)}` : spreadOf(raw, chart.unit)}`,
              placeOf(runAt(dataset.system, raw.x)),
            ].filter(Boolean),
          },
        },
      },
    },
  });
}

function evidenceAt(chart, lines, column) {
  const commit = data.commits[column];
  const parts = [element("p", {}, ...commitLabel(commit), ` ${commit.date}`, commit.is_repeat ? ", measured again" : "")];
  for (const line of lines) {
    const point = pointsOf(line).find(({ x }) => x === column);
    const failure = failuresOf(line).find(({ x }) => x === column);
    if (!point && !failure) continue;
    const run = runAt(line.system, column);
    const facts = [placeOf(run), ...Object.entries(run.facts ?? {}).map(([name, value]) => `${name.replaceAll("_", " ")} ${value}`)];
    parts.push(element("p", {}, swatch(line.system), `${line.system} `, point ? `${spreadOf(point, chart.unit)} ` : "",
      failure ? element("span", { className: "failed" }, `failed: ${failure.reason}`) : "",
      element("span", { className: "quiet facts" }, facts.filter(Boolean).join(" · "))));
    if (run.log_end) parts.push(element("pre", {}, run.log_end));
  }
  return parts;
}
