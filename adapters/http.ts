import { X509Certificate } from 'node:crypto';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { attempt, ExpectedError } from '../model/errors.ts';

const MAX_BODY_BYTES = 256 * 1024 * 1024;

export class ReplyTooLarge extends ExpectedError {}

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
  if (hasIPv6Host(url) && !options.servername && !nodeMatchesIPv6())
    requestOptions.checkServerIdentity = (_, certificate) =>
      checkAddress(bareHost(url), certificate);
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (isTls ? https : http).request(url, requestOptions, (arrived) => {
      response = arrived;
      resolve(arrived);
    });
    const deadline = setTimeout(() => {
      const error = new ExpectedError(`no complete answer within ${deadlineMs / 1000}s`);
      (response ?? request).destroy(error);
      // A request that still waits for a proxy has no socket, and reports nothing.
      reject(error);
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
      if (request.reusedSocket || !(isTls || socket.connecting)) announceConnection();
      else socket.prependOnceListener(isTls ? 'secureConnect' : 'connect', announceConnection);
    });
    // Node frames a DELETE's body only when it is told the length.
    if (body !== undefined) request.setHeader('content-length', Buffer.byteLength(body));
    request.end(body);
  });
}

/** Without the brackets of an IPv6 address. */
export function bareHost(url: URL): string {
  return urlToHttpOptions(url).hostname ?? '';
}

function hasIPv6Host({ hostname }: URL): boolean {
  return hostname.startsWith('[');
}

/**
 * Some releases, such as 24.17 and 26.5, match no IPv6 address. The others keep their own check,
 * since newer ones reuse no connection that had another.
 */
function nodeMatchesIPv6(): boolean {
  const certificate = { subject: {}, subjectaltname: 'IP Address:0:0:0:0:0:0:0:1' };
  return checkServerIdentity('::1', certificate as PeerCertificate) === undefined;
}

function checkAddress(address: string, { raw, subjectaltname }: PeerCertificate) {
  if (new X509Certificate(raw).checkIP(address)) return undefined;
  return new ExpectedError(
    `its certificate is not for ${address}, but for ${subjectaltname ?? 'no address'}`,
  );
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
