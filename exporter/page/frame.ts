import { createHash } from 'node:crypto';
import { Html, markup } from './html.ts';

const REFRESH_MS = 2000;

const STYLE = `
:root { color-scheme: light dark; --ink: #1b2129; --soft: #59636e; --line: #d5dbe1; --paper: #fff; --panel: #f4f6f8; --link: #0b5cc4;
  --Healthy: #d5f0dc; --Degraded: #ffe9a8; --Unknown: #dde1e6; --Faulty: #ffb583; --Lost: #b3202a }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e9ee; --soft: #9aa5b1; --line: #343d47; --paper: #12161b; --panel: #1b2129; --link: #7cb7ff;
  --Healthy: #1c4429; --Degraded: #5f4c0c; --Unknown: #3a434d; --Faulty: #8a4311 } }
body { margin: 0 auto; max-width: 78rem; padding: 0 1.25rem 3rem; font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper) }
header { display: flex; flex-wrap: wrap; gap: .5rem 1.25rem; align-items: baseline; padding: .9rem 0; border-bottom: 1px solid var(--line) }
header a:first-child { font-weight: 700; font-size: 1.1rem; color: inherit; text-decoration: none }
header form { margin-left: auto }
input { font: inherit; padding: .25rem .5rem; box-sizing: border-box; width: min(19rem, 80vw) }
h1 { font-size: 1.35rem; margin: 1.2rem 0 .6rem; overflow-wrap: anywhere }
h2 { font-size: 1.02rem; margin: 1.6rem 0 .45rem }
a { color: var(--link) }
code { background: var(--panel); padding: .1em .3em; border-radius: 3px }
.soft { color: var(--soft) }
.notice { background: var(--Degraded); padding: .5rem .8rem; border-radius: 5px; margin: .6rem 0 }
.tiles { display: flex; flex-wrap: wrap; gap: .6rem; margin: .8rem 0 }
.tile { display: flex; gap: .55rem; align-items: center; padding: .5rem .9rem; background: var(--panel); border-radius: 6px }
.tile b { font-size: 1.3rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .9rem .3rem 0; border-bottom: 1px solid var(--line); white-space: nowrap }
th { color: var(--soft); font-weight: 600 }
td:last-child { white-space: normal; overflow-wrap: anywhere; width: 100%; min-width: 16rem }
.nodes { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: .6rem }
.node { background: var(--panel); border-radius: 6px; padding: .5rem .65rem; overflow-wrap: anywhere }
.node div { display: flex; flex-wrap: wrap; gap: .25rem; margin-top: .3rem }
.gpu { display: inline-grid; place-items: center; box-sizing: border-box; width: 1.7rem; height: 1.7rem; border: 2px solid transparent;
  border-radius: 4px; font-weight: 700; color: inherit; text-decoration: none }
.Healthy { background: var(--Healthy) } .Degraded { background: var(--Degraded) } .Unknown { background: var(--Unknown) }
.Faulty { background: var(--Faulty) } .Lost { background: var(--Lost); color: #fff }
.held { border: 2px dashed var(--ink); border-radius: 50% }
`;

// The page is drawn on the server, so all that the browser does is fetch it again.
const SCRIPT = `
const warning = document.getElementById('offline');
async function refresh() {
  try {
    if (document.hidden || String(getSelection())) return;
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    const fresh = new DOMParser().parseFromString(await reply.text(), 'text/html').querySelector('main');
    const shown = document.querySelector('main');
    const focused = shown.contains(document.activeElement) && document.activeElement.getAttribute('href');
    shown.replaceChildren(...fresh.childNodes);
    [...shown.querySelectorAll('a')].find((link) => link.getAttribute('href') === focused)?.focus({ preventScroll: true });
    warning.hidden = true;
  } catch {
    warning.hidden = false;
  } finally {
    setTimeout(refresh, ${REFRESH_MS});
  }
}
setTimeout(refresh, ${REFRESH_MS});
`;

const hashOf = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src ${hashOf(STYLE)}`,
  `script-src ${hashOf(SCRIPT)}`,
  "connect-src 'self'",
  "form-action 'self'",
  "base-uri 'self'",
  'img-src data:',
].join('; ');

/** `root` leads back to the first page, so that links work below any proxy's prefix. */
export function frame(title: string, root: string, content: Html): string {
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<base href="${root}">
<link rel="icon" href="data:,">
<title>${title} · gpuwarden</title>
<style>${new Html(STYLE)}</style>
</head>
<body>
<header>
<a href="./">gpuwarden</a>
<a href="runbooks">Runbooks</a>
<form action="explain"><input name="what" aria-label="Explain" placeholder="Explain a GPU, node, pod or resource"></form>
</header>
<p id="offline" class="notice" role="alert" hidden>The controller does not answer. What you see is stale.</p>
<main>${content}</main>
<script>${new Html(SCRIPT)}</script>
</body>
</html>
`.text;
}
