"use strict";
/* global data, element, counted, quantity, change, commitLabel, rangeOf, pointsOf, runAt, swatch */
/* exported stepVerdict, listChanges, changeRow, trendLine */
// What has changed: steps, failures, and the suite as a whole.

function stepVerdict(chart, step) {
  if (step.accepted) return "accepted";
  if (!chart.better) return "changed";
  return step.after > step.before === (chart.better === "higher") ? "improved" : "regressed";
}

// One change for each stretch of failures. `tries` are a column each, in order, with a reason where it failed.
function stretchesOf(tries) {
  const stretches = [];
  tries.forEach((each, at) => {
    const before = tries[at - 1];
    if (each.reason === undefined) {
      if (before?.reason !== undefined) stretches.at(-1).mended = each.x;
    } else if (before?.reason === undefined) {
      stretches.push({ verdict: "failed", column: each.x, from: before?.x, before: before?.y ?? null, after: null, note: each.reason });
    }
  });
  return stretches;
}

function listChanges() {
  const changes = [];
  for (const chart of data.charts) {
    for (const line of chart.lines) {
      const tries = line.failures.length ? [...pointsOf(line), ...line.failures].sort((a, b) => a.x - b.x) : [];
      const steps = line.steps.map((step) => ({ ...step, verdict: stepVerdict(chart, step) }));
      for (const each of [...steps, ...stretchesOf(tries)]) changes.push({ chart, system: line.system, ...each });
    }
  }
  for (const { name, runs } of data.systems) {
    for (const each of stretchesOf(runs.map((run) => ({ x: run.column, reason: run.failure })))) changes.push({ system: name, ...each });
  }
  // The verdicts on the newest run that no step already shows.
  const charts = new Map(data.charts.map((chart) => [chart.name, chart]));
  for (const { name, system, verdict, base, new: after } of data.newest.benchmarks) {
    const chart = charts.get(name);
    const line = chart?.lines.find((each) => each.system === system);
    if (!line || !["regressed", "improved"].includes(verdict)) continue;
    const recent = pointsOf(line).slice(-3).map((point) => point.x);
    if (line.steps.some((step) => recent.includes(step.column) && stepVerdict(chart, step) === verdict)) continue;
    changes.push({ chart, system, verdict, column: recent.at(-1), from: recent.at(-2), before: base, after });
  }
  return changes.sort((a, b) => b.column - a.column);
}

function culpritOf({ chart, system, from, column, verdict }) {
  const [last, first] = [data.commits[from], data.commits[column]];
  const isInRange = (commit) => commit.id === first.id || (last && commit.id !== last.id && commit.time >= last.time && commit.time <= first.time);
  return data.culprits.find((culprit) => culprit.system === system && culprit.benchmark === (chart?.name ?? "") &&
    culprit.is_failure === (verdict === "failed") && verdict !== "improved" && culprit.commits.some(isInRange));
}

function commitCell(each) {
  const culprit = culpritOf(each);
  if (!culprit) return rangeOf(each.from, each.column);
  const lead = culprit.commits.length > 1 ? "bisect found one of " : "bisect found ";
  return [lead, ...culprit.commits.flatMap((commit, at) => [at ? ", " : "", ...commitLabel(commit)])];
}

function verdictCell({ chart, system, column, verdict, note, mended }) {
  const cell = element("td", { className: `verdict ${verdict}` }, verdict);
  if (mended !== undefined) cell.append(element("span", { className: "quiet" }, ` until ${data.commits[mended].label}`));
  if (note) cell.append(element("span", { className: "reason" }, note));
  const log = !chart && runAt(system, column).log_end;
  if (log) cell.append(element("details", {}, element("summary", {}, "The end of its log"), element("pre", {}, log)));
  return cell;
}

// `addressOf` gives the address at which a chart shows a column's evidence.
function changeRow(each, addressOf) {
  const { chart, before, after } = each;
  const numbers = [quantity(before, chart?.unit ?? ""), quantity(after, chart?.unit ?? ""), change(before, after)];
  return element("tr", {},
    element("td", { className: "name" }, chart ? element("a", { href: addressOf(chart, each.column) }, chart.name) : "The whole job"),
    element("td", { className: "system" }, each.system),
    element("td", { className: "commit" }, ...commitCell(each)),
    ...["before", "after", "change"].map((name, at) => element("td", { className: `number ${name}` }, numbers[at])),
    verdictCell(each));
}

// How all of a system's benchmarks have moved together since a column.
function trendLine(system, firstColumn) {
  const runs = system.runs.filter((run) => run.column >= firstColumn && run.level !== undefined);
  if (runs.length < 2) return "";
  const levels = runs.map((run) => run.level);
  // A flat history is drawn flat, and not as its noise.
  const [low, high] = [levels.reduce((a, b) => Math.min(a, b)) - 0.02, levels.reduce((a, b) => Math.max(a, b)) + 0.02];
  const points = levels.map((level, at) => `${(at * 100) / (levels.length - 1)},${((high - level) * 100) / (high - low)}`);
  const percent = Math.expm1(levels.at(-1) - levels[0]) * 100;
  const verdict = Math.abs(percent) < 1 ? "" : percent > 0 ? "regressed" : "improved";
  return element("p", { className: "trend" }, swatch(system.name, points.join(" ")), element("span", {},
    `${system.name || "The suite"} is `,
    element("span", { className: verdict }, `${Math.abs(percent).toFixed(1)}% ${percent > 0 ? "worse" : "better"}`),
    ` than at ${data.commits[runs[0].column].label}, over ${counted(system.benchmarks, "benchmark")}`));
}
