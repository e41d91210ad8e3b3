import type { Page } from './frame.ts';
import { markup } from './html.ts';
import { textView } from './text-view.ts';

/** What went wrong, and a way back. */
export function problemPage(status: number, title: string, why: string): Page {
  return {
    status,
    title,
    content: markup`<h1>${title}</h1><p>${textView(why)}</p>
<p>Go back to <a href="./">the fleet</a>, look through <a href="incidents">the incidents</a>, or search above.</p>`,
  };
}
