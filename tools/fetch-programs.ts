// Fetches every program that a test would otherwise fetch when it first needs it.
import { ACTIONLINT, HELM, KUBELET, NODE_24, type Package } from '../lab/packages.ts';
import { provide, providePrograms } from '../lab/programs.ts';

await providePrograms(process.env, console.log);
for (const wanted of [HELM, KUBELET, NODE_24, ACTIONLINT] as Package[])
  await provide(wanted, { env: process.env, say: console.log });
