import { SECOND } from '../../model/time.ts';
import { reportView } from '../report/report-view.ts';
import { reportOf } from '../report/report.ts';
import { addressOf, filtersOf, filtersView, queryOf, type Query } from './filters.ts';
import type { Page } from './frame.ts';
import { markup } from './html.ts';
import { caveatOf, type Sources } from './stored-incidents.ts';
import { noticeView } from './text-view.ts';

const PATIENCE_MS = 20 * SECOND;

export async function reportPage(parameters: Query, sources: Sources): Promise<Page> {
  const { state, now } = sources;
  const filters = filtersOf(parameters, '30d');
  const query = queryOf(filters, now);
  // Only the drawn report is kept, and not the incidents behind it.
  const answer = await sources.ask(['report', filters], PATIENCE_MS, async (reader) => {
    const incidents = await reader.summaries(query);
    return reportView(reportOf({ incidents, gpus: state.gpus, query, now }), { hasLinks: true });
  });
  return {
    title: 'Report',
    content: markup`<h1>Report</h1>${filtersView('report', filters)}
${noticeView(caveatOf(answer, now))}${answer.value}
<p><a href="${addressOf('incidents', filters)}">The incidents behind this report</a></p>`,
  };
}
