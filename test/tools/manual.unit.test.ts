import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { REFERENCE_DOCS } from '../../tools/reference-docs.ts';

const isPage = (path) => path.endsWith('.md');
const MANUAL = readdirSync('docs', { recursive: true })
  .map((path) => join('docs', path))
  .filter(isPage);
const PAGES = [...readdirSync('.').filter(isPage), ...MANUAL];

/** Messages and chart values of a release name these. */
const RELEASED_PATHS = ['docs/runbooks.md', 'docs/running.md', 'docs/settings.md'];

const read = (path) => readFileSync(path, 'utf8');
const prose = (page) => read(page).replace(/^```[^]*?^```/gm, '');
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  matches(prose(page), /^#+ (.+)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  matches(prose(page), /\]\((?!https?:)([^)]+)\)/g).map((link) => {
    const [path, anchor] = link.split('#');
    return { link, target: path ? join(dirname(page), path) : page, anchor };
  });

describe.each(PAGES)('%s', (page) => {
  test('every relative link and anchor resolves', () => {
    const broken = linksOf(page).filter(
      ({ target, anchor }) =>
        !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)),
    );
    expect(broken).toEqual([]);
  });

  test('every source file that it names by its whole path exists', () => {
    const named = matches(prose(page), /`([\w-]+\/[\w./-]+\.ts)`/g);
    expect(named.filter((path) => !existsSync(path))).toEqual([]);
  });

  test('every metric that it names is exported', () => {
    const exported = matches(REFERENCE_DOCS['docs/reference/metrics.md'], /^\| `(\w+)`/gm);
    const named = matches(read(page), /`(gpuwarden_\w+)`/g);
    expect(named.filter((name) => !exported.includes(name))).toEqual([]);
  });
});

test('the index links to every page of the manual', () => {
  const linked = linksOf('docs/README.md').map(({ target }) => target);
  const expected = MANUAL.filter((page) => ![...RELEASED_PATHS, 'docs/README.md'].includes(page));
  expect(linked).toEqual(expect.arrayContaining(expected));
});

test.each(RELEASED_PATHS)('%s, which a release names, still exists', (path) => {
  expect(MANUAL).toContain(path);
});
