// The floor of a controller's start: it pages through the fleet, and keeps what matters of each object.
import { BareApi, PATHS, type BareObject, type Page, type Site } from '../bare-api.ts';

interface SliceSpec {
  pool: object;
  devices: { name: string; attributes: { uuid: { string: string } } }[];
}

const specAndStatus = ({ spec, status }: BareObject) => ({ spec, status });

const TRIMS: Record<string, (object: BareObject) => object> = {
  [PATHS.nodes]: ({ metadata: { labels }, spec }) => ({ labels, spec }),
  [PATHS.gpuNodes]: specAndStatus,
  [PATHS.gpus]: specAndStatus,
  [PATHS.leases]: specAndStatus,
  [PATHS.claims]: ({ status }) => ({ status }),
  [PATHS.slices]: ({ spec }) => {
    const { pool, devices } = spec as SliceSpec;
    const named = devices.map(({ name, attributes }) => ({ name, uuid: attributes.uuid.string }));
    return { pool, devices: named };
  },
};

const api = new BareApi(JSON.parse(process.env.SITE ?? '') as Site);
const kept = new Map<string, object>();
for (const [path, trim] of Object.entries(TRIMS)) {
  let token: string | undefined = '';
  while (token !== undefined) {
    const page: Page = await api.call<Page>('GET', `${path}?limit=500&continue=${token}`);
    for (const object of page.items) {
      const { name, uid, resourceVersion } = object.metadata;
      kept.set(uid, { name, resourceVersion, ...trim(object) });
    }
    token = page.metadata.continue || undefined;
  }
}
console.log(`kept ${kept.size} objects`);
process.stdin.on('data', () => console.log(kept.size));
