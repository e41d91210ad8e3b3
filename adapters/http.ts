import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { attempt } from '../model/errors.ts';

const MAX_BODY_BYTES = 256 * 1024 * 1024;

export class ReplyTooLarge extends Error {}

export interface HttpRequest extends https.RequestOptions {
  body?: string;
  /** Covers the whole exchange, the reply's body included. */
  deadlineMs: number;
  /** Called once the connection is up, before anything is sent. It stops the request by throwing. */
  onConnected?: () => void;
}

/** Sends a request and resolves as soon as the reply's head has arrived. */
export function send(url: URL, options: HttpRequest): Promise<IncomingMessage> {
  const { body, deadlineMs, onConnected, ...requestOptions } = options;
  const isTls = url.protocol === 'https:';
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (isTls ? https : http).request(url, requestOptions, (arrived) => {
      response = arrived;
      resolve(arrived);
    });
    const deadline = setTimeout(() => {
      (response ?? request).destroy(new Error(`no complete answer within ${deadlineMs / 1000}s`));
    }, deadlineMs);
    request.on('close', () => clearTimeout(deadline));
    request.on('error', reject);
    const announceConnection = () => {
      try {
        onConnected?.();
      } catch (error) {
        request.destroy(error as Error);
      }
    };
    request.on('socket', (socket) => {
      if (request.reusedSocket) announceConnection();
      else socket.prependOnceListener(isTls ? 'secureConnect' : 'connect', announceConnection);
    });
    // Node frames a DELETE's body only when it is told the length.
    if (body !== undefined) request.setHeader('content-length', Buffer.byteLength(body));
    request.end(body);
  });
}

export async function readBody(
  response: IncomingMessage,
  maxBytes = MAX_BODY_BYTES,
): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw new ReplyTooLarge(`the reply is larger than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString('utf8');
}

export function jsonOrNothing(text: string): unknown {
  return attempt((): unknown => JSON.parse(text));
}
