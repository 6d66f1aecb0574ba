"use strict";
/* global data, element, counted, quantity, pointsOf */
/* exported sideChoices, sideBySide */
// Two systems, or two commits, side by side.

// The value and the text of each option, and the two that are chosen at first.
function sideChoices(kind) {
  if (kind === "systems") return { options: data.systems.map(({ name }) => [name, name]), first: [0, 1] };
  const commits = new Map(data.commits.map((commit) => [commit.label, `${commit.label} ${commit.subject.slice(0, 40)}`]));
  return { options: [...commits].reverse(), first: [1, 0] };
}

function pairsOf(chart, kind, sides, isShown) {
  if (kind === "commits") {
    const pointAt = (line, label) => pointsOf(line).findLast((point) => data.commits[point.x].label === label);
    return chart.lines.filter((line) => isShown(line.system)).map((line) => [line.system, ...sides.map((label) => pointAt(line, label))]);
  }
  // At the newest commit that both have measured.
  const [one, other] = sides.map((name) => chart.lines.find((line) => line.system === name));
  if (!one || !other) return [];
  const others = new Map(pointsOf(other).map((point) => [data.commits[point.x].id || point.x, point]));
  const match = (point) => others.get(data.commits[point.x].id || point.x);
  const point = pointsOf(one).findLast(match);
  return point ? [[data.commits[point.x].label, point, match(point)]] : [];
}

// The table's rows, the largest difference first, and a sentence that sums them up.
function sideBySide(charts, kind, sides, isShown) {
  const pairs = charts.flatMap((chart) => pairsOf(chart, kind, sides, isShown).filter(([, a, b]) => a && b).map(([where, a, b]) => {
    const ratio = a.y > 0 && b.y > 0 ? b.y / a.y : null;
    const loss = ratio && chart.better ? Math.log(ratio) * (chart.better === "lower" ? 1 : -1) : null;
    return { chart, where, a, b, ratio, loss };
  })).sort((one, other) => Math.abs(other.loss) - Math.abs(one.loss));
  const rows = pairs.map(({ chart, where, a, b, ratio, loss }) => {
    const overlap = a.low <= b.high && b.low <= a.high;
    const colour = overlap || Math.abs(loss) < 0.05 ? "" : loss > 0 ? "regressed" : "improved";
    return element("tr", {},
      element("td", { className: "name" }, chart.name),
      element("td", { className: "system" }, where),
      element("td", { className: "number before" }, quantity(a.y, chart.unit)),
      element("td", { className: "number after" }, quantity(b.y, chart.unit)),
      element("td", { className: `number verdict ${colour}` }, ratio ? `${ratio.toPrecision(3)} ×` : ""));
  });
  const losses = pairs.map((pair) => pair.loss).filter((loss) => loss !== null);
  const mean = losses.reduce((sum, loss) => sum + loss, 0) / losses.length;
  const summary = losses.length
    ? `${sides[1]} is ${Math.exp(Math.abs(mean)).toPrecision(3)} × ${mean > 0 ? "worse" : "better"} than ${sides[0]}: the geometric mean of ${counted(losses.length, "ratio")}.`
    : rows.length ? "" : "The two have no benchmark in common.";
  return { rows, summary };
}
