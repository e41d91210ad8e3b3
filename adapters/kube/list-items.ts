import { JSONParser } from '@streamparser/json';
import { ExpectedError } from '../../model/errors.ts';

/** Hands over each item of a Kubernetes list as it arrives, since a list can be tens of megabytes. */
export async function forEachItem(
  body: AsyncIterable<Buffer>,
  visit: (item: unknown) => void,
): Promise<void> {
  const parser = new JSONParser({ paths: ['$.items.*'], keepStack: false });
  parser.onValue = ({ value }) => visit(value);
  for await (const chunk of body) parser.write(chunk);
  if (!parser.isEnded) throw new ExpectedError("the API server's list was cut short");
}
