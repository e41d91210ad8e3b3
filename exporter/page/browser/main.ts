// Pages are drawn on the server. The browser fetches them again, and says when it cannot.
import { copyOnClick } from './copy.ts';
import { describeTime, localiseTimes, serverNow, setServerTime } from './times.ts';
import { updateInPlace } from './update-in-place.ts';

const REFRESH_MS = 2000;
/** A controller that hangs is marked long before its request is given up. */
const OVERDUE_MS = 5000;
const TIMEOUT_MS = 30_000;

let isAnswering = true;

function hasSelection(): boolean {
  const [selection, main] = [getSelection(), document.querySelector('main')];
  return Boolean(main && selection && !selection.isCollapsed && selection.containsNode(main, true));
}

/** The server's own warning is for a controller that answers from a stale cache. */
function showWarning(): void {
  const [banner, main] = [document.getElementById('warning'), document.querySelector('main')];
  if (!banner || !main) return;
  const { at = '', warning = '' } = main.dataset;
  const asOf = `What you see is from ${describeTime(at, serverNow())}.`;
  const texts = [
    isAnswering ? warning : `The controller does not answer, so this page is stale. ${asOf}`,
    isAnswering && hasSelection() && `Updates are paused while text is selected. ${asOf}`,
  ];
  const text = texts.filter(Boolean).join(' ');
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !text;
  document.body.classList.toggle('stale', !isAnswering || warning !== '');
}

async function fetchPage(): Promise<Document | undefined> {
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await reply.text(), 'text/html');
    // A proxy's error page, or a controller that is starting, must not replace what is known.
    const isWorse = reply.status >= 500 && document.querySelector('main[data-failed]') === null;
    return page.querySelector('main[data-at]') && !isWorse ? page : undefined;
  } catch {
    return undefined;
  }
}

async function refresh(): Promise<void> {
  const overdue = setTimeout(() => {
    isAnswering = false;
    showWarning();
  }, OVERDUE_MS);
  const page = await fetchPage();
  clearTimeout(overdue);
  isAnswering = page !== undefined;
  if (page) setServerTime(page);
  if (page && !hasSelection()) {
    // After an upgrade, the content may need another style or script.
    if (page.body.dataset.version !== document.body.dataset.version) return location.reload();
    localiseTimes(page);
    updateInPlace(page);
  }
  if (!page && !hasSelection()) localiseTimes(document);
  showWarning();
}

async function keepRefreshing(): Promise<never> {
  for (;;) {
    await new Promise<unknown>((resolve) => {
      document.onvisibilitychange = resolve;
      setTimeout(resolve, REFRESH_MS);
    });
    if (!document.hidden) await refresh().catch(reportError);
  }
}

setServerTime(document);
localiseTimes(document);
document.addEventListener('selectionchange', showWarning);
document.addEventListener('click', (event) => void copyOnClick(event));
void keepRefreshing();
