// The report as one file that needs nothing else, to keep or to send.
import { Html, markup } from '../page/html.ts';
import { REPORT_STYLE, reportView } from './report-view.ts';
import type { Report } from './report.ts';

const STYLE = `
:root { color-scheme: light dark; --ink: #1b2129; --soft: #59636e; --line: #d5dbe1; --paper: #fff; --panel: #f4f6f8; --link: #0b5cc4; --Degraded: #ffe9a8 }
@media screen and (prefers-color-scheme: dark) { :root { --ink: #e4e9ee; --soft: #9aa5b1; --line: #343d47; --paper: #12161b; --panel: #1b2129; --link: #7cb7ff; --Degraded: #5f4c0c } }
body { margin: 0 auto; max-width: 78rem; padding: 0 1rem 3rem; font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper) }
h1 { font-size: 1.35rem; margin: 1.2rem 0 .6rem }
h2 { font-size: 1.02rem; margin: 1.6rem 0 .45rem }
${REPORT_STYLE}`;

export function reportDocument(report: Report): string {
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>GPU incidents to ${report.until.slice(0, 10)} · gpuwarden</title>
<style>${new Html(STYLE)}</style>
</head>
<body>
<main>
<h1>GPU incidents</h1>
${reportView(report, { hasLinks: false })}
</main>
</body>
</html>
`.text;
}
