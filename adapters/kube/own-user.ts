import * as z from 'zod';
import { TIMED_OUT, within } from '../timing.ts';
import type { KubeClient } from './client.ts';

const WAIT_MS = 3000;
const API_VERSION = 'authentication.k8s.io/v1';

const reviewSchema = z.object({
  status: z.object({ userInfo: z.object({ username: z.string().min(1) }) }),
});

/** Whom the API server takes the client for. Nothing if it does not say so soon. */
export async function ownUser(client: KubeClient): Promise<string | undefined> {
  const asking = client.transport.json({
    method: 'POST',
    path: `/apis/${API_VERSION}/selfsubjectreviews`,
    body: { apiVersion: API_VERSION, kind: 'SelfSubjectReview' },
  });
  const review = await within(WAIT_MS, asking).catch(() => undefined);
  if (review === TIMED_OUT) return undefined;
  return reviewSchema.safeParse(review).data?.status.userInfo.username;
}
