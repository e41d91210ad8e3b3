import { sign } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { PODS } from '../../model/resources/core.ts';

const LIFE_SECONDS = 30 * 24 * 3600;

export interface Account {
  namespace: string;
  name: string;
}

export async function requestToken(
  client: KubeClient,
  { namespace, name }: Account,
  boundObjectRef?: object,
): Promise<string> {
  const { status } = (await client.transport.json({
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
    body: { spec: { expirationSeconds: LIFE_SECONDS, boundObjectRef } },
  })) as { status: { token: string } };
  return status.token;
}

/**
 * The token that a pod on this node would get. Lab agents are no pods, and one for each would be
 * drained and deleted with its node. So all share an unscheduled pod, and the node is signed in.
 */
export async function tokenOnNode(
  client: KubeClient,
  account: Account,
  node: string,
  keyFile: string,
): Promise<string> {
  const { metadata } = await client.apply(PODS, {
    metadata: { name: `tokens-of-${account.name}`, namespace: account.namespace },
    spec: {
      serviceAccountName: account.name,
      schedulerName: 'none',
      containers: [{ name: 'none', image: 'none' }],
    },
  });
  const token = await requestToken(client, account, {
    apiVersion: 'v1',
    kind: 'Pod',
    name: metadata.name,
  });
  const [header, payload = ''] = token.split('.');
  const claims = JSON.parse(Buffer.from(payload, 'base64url').toString()) as {
    'kubernetes.io': Record<string, unknown>;
  };
  claims['kubernetes.io'].node = { name: node };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString('base64url')}`;
  const key = { key: await readFile(keyFile), dsaEncoding: 'ieee-p1363' } as const;
  return `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}`;
}
