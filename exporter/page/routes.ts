import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import { clock } from '../../model/clock.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import { RUNBOOKS } from '../../model/runbooks.ts';
import { titleOf } from '../status/explanation-sections.ts';
import { explain } from '../status/explanation.ts';
import { overviewOf } from '../status/overview.ts';
import { findSubjects } from '../status/subject.ts';
import { CONTENT_SECURITY_POLICY, frame } from './frame.ts';
import { markup, type Html } from './html.ts';
import {
  choiceView,
  explanationView,
  overviewView,
  runbookListView,
  runbookView,
} from './views.ts';

/** However many people watch, a large fleet is gone through once in this time. */
const OVERVIEW_LIFE_MS = 1000;

interface Page {
  status?: number;
  title: string;
  content: Html;
}

const NOT_READY: Page = {
  status: 503,
  title: 'Starting',
  content: markup`<h1>The controller has not read the cluster yet</h1>`,
};

/** The status page. It reads what is in memory, and no route changes anything. */
export function statusPage(takeState: () => FleetState | undefined): Express {
  const ofState = (draw: (state: FleetState) => Page) => {
    const state = takeState();
    return state ? draw(state) : NOT_READY;
  };
  let overview = { page: NOT_READY, at: -Infinity };
  const drawOverview = () => {
    if (performance.now() - overview.at > OVERVIEW_LIFE_MS) {
      const page = ofState((state) => ({
        title: 'Fleet',
        content: overviewView(overviewOf(state, clock.now())),
      }));
      overview = { page, at: performance.now() };
    }
    return overview.page;
  };

  const app = express().disable('x-powered-by').disable('etag');
  const serve = (path: string, draw: (request: Request) => Page) =>
    app.get(path, (request, response) => send(request, response, draw(request)));
  serve('/', drawOverview);
  serve('/explain', ({ query }) =>
    ofState((state) =>
      explanationPage(typeof query.what === 'string' ? query.what.trim() : '', state),
    ),
  );
  serve('/explain/:kind/:name', ({ params }) =>
    ofState((state) => explanationPage([params.kind, params.name].join('/'), state)),
  );
  serve('/runbooks', () => ({ title: 'Runbooks', content: runbookListView() }));
  serve('/runbooks/:name', ({ params }) => {
    const [name, runbook] = Object.entries(RUNBOOKS).find(([name]) => name === params.name) ?? [];
    if (!name || !runbook) return { status: 404, title: 'Runbooks', content: runbookListView() };
    return { title: name, content: runbookView(name, runbook) };
  });
  // Express's own answer to an address that cannot be decoded is a stack trace.
  app.use((error: unknown, request: Request, response: Response, next: NextFunction) => {
    if (!(error instanceof URIError)) return next(error);
    send(request, response, {
      status: 400,
      title: 'Bad address',
      content: markup`<h1>That address is malformed</h1>`,
    });
  });
  return app;
}

function explanationPage(what: string, state: FleetState): Page {
  const subjects = findSubjects(what, state);
  const [subject] = subjects;
  if (!subject || subjects.length > 1)
    return { status: subject ? 200 : 404, title: 'Explain', content: choiceView(what, subjects) };
  const explanation = explain(subject, state, clock.now());
  return { title: titleOf(explanation), content: explanationView(explanation) };
}

function send({ path }: Request, response: Response, { status = 200, title, content }: Page): void {
  const root = '../'.repeat(path.split('/').length - 2) || './';
  response
    .status(status)
    .set('content-security-policy', CONTENT_SECURITY_POLICY)
    .set('x-content-type-options', 'nosniff')
    .set('cache-control', 'no-store')
    .type('html')
    .send(frame(title, root, content));
}
