import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import { clock } from '../../model/clock.ts';
import { UsageError } from '../../model/errors.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import type { IncidentReader } from '../../model/incidents.ts';
import { isoTime } from '../../model/time.ts';
import { NOT_IN_SYNC } from '../status/overview.ts';
import { explainPage, searchPage } from './explain-pages.ts';
import { parameter } from './filters.ts';
import { fleetPage } from './fleet-page.ts';
import { CONTENT_SECURITY_POLICY, frame, SCRIPT_PATH, type Page } from './frame.ts';
import { incidentPage, incidentsPage } from './incident-pages.ts';
import { problemPage } from './problem-page.ts';
import { reportPage, type Coverage } from './report-page.ts';
import { runbookPage, runbooksPage } from './runbook-pages.ts';
import { SCRIPT } from './script.ts';
import { sourcesFrom, type Sources } from './stored-incidents.ts';

const NOT_READY = problemPage(
  503,
  'The controller has not read the cluster yet',
  'This page fills in when it has.',
);

interface Options {
  incidents?: IncidentReader;
  /** How far back the incidents reach. */
  readCoverage?: () => Promise<Coverage>;
  onError?: (error: unknown) => void;
}

/** The status page. All but past incidents is read from memory, and no route changes anything. */
export function statusPage(
  takeState: () => FleetState | undefined,
  { incidents, readCoverage, onError }: Options = {},
): Express {
  const sourcesOf = sourcesFrom(incidents);
  const app = express().disable('x-powered-by').disable('etag');
  const serve = (path: string, draw: (request: Request, sources: Sources) => Promise<Page>) =>
    app.get(path, async (request, response) => {
      const state = takeState();
      const page = state ? await draw(request, sourcesOf(state, clock.now())) : NOT_READY;
      send(request, response, page, state?.controller?.isFresh === false ? NOT_IN_SYNC : undefined);
    });

  const drawFleet = fleetPage();
  serve('/', (_, sources) => drawFleet(sources));
  serve('/explain', ({ query }, sources) => searchPage(parameter(query, 'what'), sources));
  serve('/explain/:kind/*name', ({ params }, sources) =>
    explainPage(String(params.kind), [params.name].flat().filter(Boolean).join('/'), sources),
  );
  serve('/incidents', ({ query }, sources) => incidentsPage(query, sources));
  serve('/incidents/:name', ({ params }, sources) => incidentPage(String(params.name), sources));
  serve('/report', ({ query }, sources) => reportPage(query, sources, readCoverage));
  app.get('/runbooks', (request, response) => send(request, response, runbooksPage()));
  app.get('/runbooks/:name', (request, response) =>
    send(request, response, runbookPage(request.params.name, request.query)),
  );
  // Its address changes with its content.
  app.get(`/${SCRIPT_PATH}`, (_, response) => {
    response.set('cache-control', 'max-age=86400').type('js').send(SCRIPT);
  });

  app.use((request, response) =>
    send(
      request,
      response,
      problemPage(404, 'There is no such page', `Nothing is at ${request.path}.`),
    ),
  );
  // Express's own answer is a stack trace.
  app.use((error: unknown, request: Request, response: Response, next: NextFunction) => {
    if (response.headersSent) return next(error);
    const page = pageAbout(error);
    if (page.status === 500) onError?.(error);
    send(request, response, page);
  });
  return app;
}

function pageAbout(error: unknown): Page {
  if (error instanceof URIError)
    return problemPage(400, 'That address is malformed', 'It may have been cut short.');
  if (error instanceof UsageError)
    return problemPage(400, 'That filter is not valid', error.message);
  return problemPage(500, 'This page has failed', "The controller's log has the cause.");
}

function send({ path }: Request, response: Response, page: Page, warning?: string): void {
  const root = '../'.repeat(Math.max(path.split('/').length - 2, 0)) || './';
  response
    .status(page.status ?? 200)
    .set('content-security-policy', CONTENT_SECURITY_POLICY)
    .set('x-content-type-options', 'nosniff')
    .set('cache-control', 'no-store')
    .type('html')
    .send(frame(page, { root, at: isoTime(clock.now()), warning }));
}
