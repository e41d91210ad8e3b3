// Plain text, which the terminal shares, with its times and commands marked for the browser.
import { placeholdersIn } from '../../model/placeholders.ts';
import { isoTime } from '../../model/time.ts';
import { markup, type Html } from './html.ts';

// A time that is given as an example has to stay as it is.
const CODE_OR_TIME =
  /(`[^`]+`|(?<!such as |\w)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d))/;
/** Outside text can have backticks too, so nothing with a shell's own characters is offered. */
const COMMAND =
  /^(gpuwarden|kubectl|nvidia-smi|nvidia-bug-report\.sh|lspci|ipmitool|devlink|mdadm|sminfo|show_gids)( [\w./:=-]+)*$/;
/** Text that was stored earlier, or that knows no name, leaves the last word to the reader. */
const UNFINISHED = / (-i|-m 0|--detail|undrain)$/;

/** The browser puts it into local time: with its age, with its zone, or short for an axis. */
export function timeView(time: string, form?: 'zoned' | 'tick'): Html {
  const iso = isoTime(Date.parse(time));
  const utc = `${iso.slice(0, 19).replace('T', ' ')} UTC`;
  return markup`<time datetime="${iso}" title="${utc}"${form && markup` class="${form}"`}>${utc}</time>`;
}

export function textView(text: string): Html {
  const parts = text.split(CODE_OR_TIME).map((part, place) => {
    if (place % 2 === 0) return part;
    if (part.startsWith('`')) return codeView(part.slice(1, -1));
    return Number.isNaN(Date.parse(part)) ? part : timeView(part);
  });
  return markup`${parts}`;
}

function codeView(code: string): Html {
  const missing = placeholdersIn(`\`${code}\``).map((name) => name.toUpperCase());
  const words = code
    .split(/\b/)
    .map((word) => (missing.includes(word) ? markup`<mark>${word}</mark>` : word));
  const isReady = missing.length === 0 && COMMAND.test(code) && !UNFINISHED.test(code);
  return markup`<code>${words}</code>${isReady && markup`<button class="copy" type="button" aria-label="Copy the command"></button>`}`;
}

export function noticeView(text: string | undefined): Html {
  return markup`${text && markup`<p class="notice">${textView(text)}</p>`}`;
}
