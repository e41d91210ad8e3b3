// Lengths are in percent and labels are HTML, so a plot fits any width and its text does not shrink.
import { markup, type Html } from '../page/html.ts';
import { minuteText, numberText } from './figure-text.ts';
import type { Report } from './report.ts';

const percent = (share: number) => `${(100 * share).toFixed(2)}%`;

/** What is more than nothing stays visible. */
const shareOf = (value: number, most: number) => (value > 0 ? Math.max(value / most, 0.01) : 0);

export function bar(value: number, most: number): Html {
  return markup`<svg class="report-bar" aria-hidden="true"><rect height="100%" width="${percent(shareOf(value, most))}"/></svg>`;
}

export function columnPlot(
  what: string,
  { step, points }: Report['overTime'],
  figure: 'incidents' | 'gpuHoursLost',
): Html {
  const title = `${what} per ${step}`;
  const most = Math.max(...points.map((point) => point[figure]));
  const labels = points.map(({ at }) =>
    step === 'day' ? at.slice(0, 10) : minuteText(Date.parse(at)),
  );
  const columns = points.map((point, place) => {
    const height = shareOf(point[figure], most);
    const [x, width] = [(place + 0.1) / points.length, 0.8 / points.length].map(percent);
    return (
      height > 0 &&
      markup`<rect x="${x}" y="${percent(1 - height)}" width="${width}" height="${percent(height)}"><title>${labels[place]}: ${numberText(point[figure])}</title></rect>`
    );
  });
  return markup`<figure>
<figcaption>${title}</figcaption>
<div class="report-axis">${numberText(most)}</div>
<svg class="report-columns" role="img" aria-label="${title}, at most ${numberText(most)}">${columns}</svg>
<div class="report-axis"><span>${labels[0]}</span><span>${labels.at(-1)}</span></div>
</figure>`;
}
