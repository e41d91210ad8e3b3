import { isoTime, parseTime, SECOND } from '../../model/time.ts';
import type { ReportInput } from '../report/report.ts';
import { lemonsAmong } from '../status/lemon-sections.ts';
import { drawReport } from './draw-report.ts';
import { addressOf, filtersOf, filtersView, queryOf, type Query } from './filters.ts';
import type { Page } from './frame.ts';
import { Html, markup } from './html.ts';
import { caveatOf, type Sources } from './stored-incidents.ts';
import { noticeView, timeView } from './text-view.ts';

export type Coverage = Pick<ReportInput, 'recordedSince' | 'isFull'>;

const PATIENCE_MS = 20 * SECOND;

export async function reportPage(
  parameters: Query,
  sources: Sources,
  readCoverage?: () => Promise<Coverage>,
): Promise<Page> {
  const { state, now } = sources;
  const filters = filtersOf(parameters, '30d');
  const query = queryOf(filters, now);
  // Only the drawn report is kept, and not the incidents behind it.
  const answer = await sources.ask(['report', filters], PATIENCE_MS, async (reader) => {
    const lemons = lemonsAmong(state.nodes);
    const input = { ...(await readCoverage?.()), gpus: state.gpus, lemons, query, now };
    return withLocalTimes(await drawReport(reader, input));
  });
  return {
    title: 'Report',
    content: markup`<h1>Report</h1>${filtersView('report', filters)}
${noticeView(caveatOf(answer, now))}${answer.value}
<p><a href="${addressOf('incidents', filters)}">The incidents behind this report</a></p>`,
  };
}

/** The report is also a file without a script, so its sentences give times in UTC. */
function withLocalTimes({ text }: Html): Html {
  const marked = text.replace(/<p\b[^>]*>[^<]*/g, (paragraph) =>
    paragraph.replace(/\d{4}-\d\d-\d\d \d\d:\d\d UTC/g, (written) => {
      const time = parseTime(written);
      return time === undefined ? written : timeView(isoTime(time)).text;
    }),
  );
  return new Html(marked);
}
