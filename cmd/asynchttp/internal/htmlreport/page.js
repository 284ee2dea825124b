
(() => {
  "use strict";
  const data = JSON.parse(document.getElementById("charts").textContent);
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name);

  const round = (x) => Number(x.toPrecision(3));
  const count = (x) => (x >= 1e6 ? round(x / 1e6) + "M" : x >= 1e3 ? round(x / 1e3) + "k" : String(round(x)));
  const time = (ms) => (ms >= 1e3 ? round(ms / 1e3) + "s" : ms >= 1 || ms === 0 ? round(ms) + "ms" : round(ms * 1e3) + "µs");
  const elapsed = (s) => (s < 120 ? round(s) + "s" : Math.floor(s / 60) + "m" + (s % 60 >= 1 ? Math.floor(s % 60) + "s" : ""));
  const percentile = (nines) => Number((100 - 100 / 10 ** nines).toFixed(Math.ceil(nines))) + "%";

  const units = { count, time };
  const timeSteps = [0.001, 0.01, 0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 864000];

  // xAxis returns what a chart's lines are plotted against.
  function xAxis({ seconds, percentiles, rates }) {
    if (rates) return { label: "rate asked for", values: rates, format: (rate) => count(rate) + "/s", log: true };
    if (!percentiles) return { label: "time", values: seconds, format: elapsed, steps: timeSteps };
    // Each further nine takes the same room. The 100th percentile, which has no
    // such place, is drawn just after the one before it.
    const nines = percentiles.map((p) => -Math.log10(1 - p / 100));
    nines[nines.length - 1] = (nines.at(-2) ?? 0) + 0.1;
    return { label: "percentile", values: nines, format: (n) => (n === nines.at(-1) ? "max" : percentile(n)), steps: [1, 2, 3] };
  }

  // A log scale suits a search, whose trials span powers of ten.
  const logScale = { time: false, distr: 3, range: (_, low, high) => (low > 0 ? [low / 1.6, high * 1.6] : [1, 10]) };
  const logTicks = {
    splits: (_, __, low, high) => Array.from({ length: 42 }, (_, i) => [1, 2, 5][i % 3] * 10 ** (Math.floor(i / 3) - 4)).filter((tick) => tick >= low && tick <= high),
    filter: (_, ticks) => ticks.map((tick, i) => (ticks.length > 8 && (ticks.length - 1 - i) % 2 ? null : tick)),
  };

  // isolated returns the places of the values that no line would reach.
  const isolated = (values) => [...values.keys()].filter((i) => values[i] != null && values[i - 1] == null && values[i + 1] == null);

  function draw(box) {
    const spec = data[box.dataset.chart];
    const x = xAxis(spec);
    const format = units[spec.unit];
    if (!x.values?.length) {
      box.textContent = "No samples.";
      return;
    }
    const axis = (format) => ({
      stroke: () => colour("quiet"),
      grid: { stroke: () => colour("rule"), width: 1 },
      ticks: { show: false },
      ...(x.log && logTicks),
      font: "12px " + getComputedStyle(box).fontFamily,
      values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : format(tick))),
    });
    const legend = (format) => (_, value) => (value == null ? "–" : format(value));
    const size = () => ({ width: box.clientWidth, height: 190 });
    const chart = new uPlot({
      ...size(),
      padding: [8, 24, 0, 0],
      cursor: { y: false, sync: { key: x.label } },
      scales: x.log ? { x: logScale, y: logScale } : {
        x: { time: false, range: (_, low, high) => [low === x.values[0] || x.values.length === 1 ? 0 : low, Math.min(high, x.values.at(-1))] },
        y: { range: (_, low, high) => [0, high > 0 ? high * 1.08 : 1] },
      },
      axes: [{ ...axis(x.format), size: 28, ...(x.steps && { incrs: x.steps }) }, { ...axis(format), size: 56 }],
      series: [
        { label: x.label, value: legend(x.format) },
        ...spec.lines.map((line) => ({
          label: line.label,
          value: legend(format),
          stroke: () => colour(line.colour),
          width: line.dashed ? 1.5 : 2,
          dash: line.dashed ? [5, 4] : undefined,
          spanGaps: !spec.seconds || line.sparse,
          ...(line.dots && { paths: () => null }),
          points: {
            show: line.dots || (x.values.length < 16 && !line.dashed),
            filter: (_, __, show) => (show || line.sparse ? null : isolated(line.values)),
            size: line.dots ? 9 : 5,
            fill: () => colour(line.colour),
          },
        })),
      ],
    }, [x.values, ...spec.lines.map((line) => line.values)], box);
    new ResizeObserver(() => chart.setSize(size())).observe(box);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.redraw());
  }

  // A chart in a closed section is drawn when it is first opened.
  const drawVisible = () => {
    for (const box of document.querySelectorAll(".chart:empty")) {
      if (!box.closest("details:not([open])")) draw(box);
    }
  };
  document.addEventListener("toggle", drawVisible, true);
  drawVisible();
})();
