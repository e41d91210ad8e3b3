import type { z } from 'zod';
import { ExpectedError } from '../../../model/errors.ts';
import { MACHINE_ANNOTATION, type Node } from '../../../model/resources/core.ts';
import { SECOND } from '../../../model/time.ts';
import { FabricError } from '../fabric.ts';
import { isSameWord } from '../replies.ts';
import { systemSchema } from './schemas.ts';
import type { Fetched, RedfishSession } from './session.ts';

const LISTING_LIFE_MS = 10 * SECOND;

type System = Fetched<z.infer<typeof systemSchema>>;
type Reading = System | FabricError;

/** Finds a Node's ComputerSystem. Nodes that ask at about the same time share one listing. */
export class SystemDirectory {
  readonly #session: RedfishSession;
  #listing: { uris: string; at: number; systems: Promise<Reading[]> } | undefined;

  constructor(session: RedfishSession) {
    this.#session = session;
  }

  async find({ metadata: { name }, status }: Node): Promise<string> {
    const readings = await this.#systems();
    const systems = readings.filter(
      (reading): reading is System => !(reading instanceof FabricError),
    );
    const flaw = readings.find((reading) => reading instanceof FabricError);
    const uuid = status?.nodeInfo?.systemUUID ?? '';
    const byUuid = systems.filter(
      ({ UUID }) => uuid && (isSameWord(uuid, UUID) || isSameWord(otherByteOrder(uuid), UUID)),
    );
    // A system that cannot be read could have the same name, but not the same UUID.
    if (flaw && byUuid.length === 0) throw flaw;
    // A name is the weaker sign, and does not count against a UUID that differs.
    const byName = systems.filter(
      ({ UUID, Id, Name, HostName }) => !(uuid && UUID) && [Id, Name, HostName].includes(name),
    );
    const [only, ...more] = byUuid.length > 0 ? byUuid : byName;
    if (only && more.length === 0) return only.uri;
    throw new ExpectedError(
      `${only ? 'more than one' : 'no'} Redfish system has its systemUUID "${uuid}" or its name; ` +
        `annotate it with ${MACHINE_ANNOTATION}=<the system's URI>`,
    );
  }

  async #systems(): Promise<Reading[]> {
    const members = await this.#session.members((await this.#session.root()).Systems);
    const uris = members.join();
    const now = performance.now();
    if (this.#listing?.uris !== uris || now - this.#listing.at > LISTING_LIFE_MS)
      this.#listing = { uris, at: now, systems: this.#read(members) };
    return this.#listing.systems.catch((error) => {
      this.#listing = undefined;
      throw error;
    });
  }

  async #read(members: string[]): Promise<Reading[]> {
    const systems: Reading[] = [];
    for (const uri of members) systems.push(await this.#session.tryGet(systemSchema, uri));
    return systems;
  }
}

/** Firmware and the kernel can disagree on the byte order of an SMBIOS UUID's first three groups. */
function otherByteOrder(uuid: string): string {
  const reversed = (group: string) => (group.match(/../g) ?? []).reverse().join('');
  return uuid
    .split('-')
    .map((group, index) => (index < 3 ? reversed(group) : group))
    .join('-');
}
