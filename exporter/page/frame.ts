import { hash } from 'node:crypto';
import { Html, markup } from './html.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';
import { timeView } from './text-view.ts';

export const SCRIPT_PATH = 'page.js';
const VERSION = hash('sha256', SCRIPT + STYLE).slice(0, 12);

export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${hash('sha256', STYLE, 'base64')}'`,
  "script-src 'self'",
  "connect-src 'self'",
  "form-action 'self'",
  "base-uri 'self'",
  'img-src data:',
].join('; ');

export interface Page {
  status?: number;
  title: string;
  content: Html;
  /** What the search box holds. */
  searched?: string;
}

interface Surroundings {
  /** It leads back to the first page, so that links work below any proxy's prefix. */
  root: string;
  at: string;
  /** It stays in sight, however far the page is scrolled. */
  warning?: string;
}

export function frame(page: Page, { root, at, warning }: Surroundings): string {
  const { status = 200, title, content, searched } = page;
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<base href="${root}">
<link rel="icon" href="data:,">
<title>${title} · gpuwarden</title>
<style>${new Html(STYLE)}</style>
<script src="${SCRIPT_PATH}?${VERSION}" defer></script>
</head>
<body data-version="${VERSION}" class="${warning && 'stale'}">
<header>
<a href="./">gpuwarden</a>
<a href="incidents">Incidents</a>
<a href="report">Report</a>
<a href="runbooks">Runbooks</a>
<form action="explain" role="search"><input name="what" value="${searched}" aria-label="Explain" placeholder="Explain a GPU, node, pod, job or serial" autocapitalize="none" spellcheck="false"></form>
</header>
<p id="warning" role="alert"${!warning && markup` hidden`}>${warning}</p>
<main data-at="${at}" data-warning="${warning}"${status >= 500 && markup` data-failed`}>${content}
<p class="soft">As of ${timeView(at, 'zoned')}.</p></main>
</body>
</html>
`.text;
}
