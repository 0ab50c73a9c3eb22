/** Draws the benchmark's totals as SVG: each back end's CPU time against the speed of its programs. */
import type { BenchmarkMetrics } from './report';

const labels: Readonly<Record<string, string>> = {
  ncg: 'GHC native',
  fllvm: 'GHC -fllvm',
  llvm: 'cmmc --llvm',
  direct: 'cmmc --direct',
  default: 'cmmc',
};

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [680, 380, 70, 650, 20, 325];

/** Both axes are ratios to the first configuration. The cost is on a logarithmic scale. */
export function renderChart(totals: Record<string, BenchmarkMetrics>): string {
  const [[baseName, base]] = Object.entries(totals);
  const points = Object.entries(totals).map(([name, { backEndCpu, runTime }]) => ({
    name,
    cost: Math.log2(backEndCpu / base.backEndCpu),
    speed: (base.runTime ?? 1) / (runTime ?? 1),
  }));
  const createAxis = (values: number[], step: number, from: number, to: number) => {
    const [low, high] = [Math.floor(Math.min(...values) / step - 0.5), Math.ceil(Math.max(...values) / step + 0.5)];
    const ticks = Array.from({ length: high - low + 1 }, (_, index) => (low + index) * step);
    return {
      ticks,
      toPixel: (value: number): number => Math.round(from + ((value / step - low) / (high - low)) * (to - from)),
    };
  };
  const x = createAxis(
    points.map(({ cost }) => cost),
    1,
    LEFT,
    RIGHT,
  );
  const y = createAxis(
    points.map(({ speed }) => speed),
    0.1,
    BOTTOM,
    TOP,
  );
  const renderText = (left: number, top: number, label: string, attributes = ''): string =>
    `<text x="${left}" y="${top}"${attributes}>${label}</text>`;
  const [middle, end] = [' text-anchor="middle"', ' text-anchor="end"'];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="13">`,
    '<title>Back-end CPU against the speed of the programs</title>',
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="white"/>`,
    ...x.ticks.map(
      (tick) =>
        `<path d="M${x.toPixel(tick)} ${TOP}V${BOTTOM}" stroke="#e4e4e4"/>${renderText(x.toPixel(tick), BOTTOM + 18, `${2 ** tick}×`, middle)}`,
    ),
    ...y.ticks.map(
      (tick) =>
        `<path d="M${LEFT} ${y.toPixel(tick)}H${RIGHT}" stroke="#e4e4e4"/>${renderText(LEFT - 8, y.toPixel(tick) + 4, `${tick.toFixed(1)}×`, end)}`,
    ),
    renderText((LEFT + RIGHT) / 2, HEIGHT - 12, `Back-end CPU against ${labels[baseName]} (less is better)`, middle),
    renderText(-(TOP + BOTTOM) / 2, 18, 'Speed of the programs (more is better)', `${middle} transform="rotate(-90)"`),
    ...points.map(({ name, cost, speed }) => {
      const colour = labels[name].startsWith('cmmc') ? '#0b62c4' : '#666';
      const label = renderText(
        x.toPixel(cost),
        y.toPixel(speed) + (name === baseName ? 22 : -12),
        labels[name],
        `${middle} fill="${colour}"`,
      );
      return `<circle cx="${x.toPixel(cost)}" cy="${y.toPixel(speed)}" r="6" fill="${colour}"/>${label}`;
    }),
    '</svg>\n',
  ].join('\n');
}
