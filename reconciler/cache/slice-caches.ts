import type { Logger } from 'pino';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { Informer } from '../../adapters/kube/informer.ts';
import type { Index } from '../../adapters/kube/store.ts';
import { RESOURCE_SLICES, slicesOf, type ResourceSlice } from '../../model/resources/dra.ts';
import type { VendorProfile, VendorProfiles } from '../../vendors/vendor-profile.ts';

interface SliceCache {
  informer: Informer<ResourceSlice>;
  byNode: Index<ResourceSlice>;
  /** The offers of a fabric's pool, all under the empty key. */
  withoutNode: Index<ResourceSlice>;
}

/** A watch for each vendor's DRA driver, since a field selector takes only one value. */
export class SliceCaches {
  readonly all: SliceCache[];
  readonly #vendors: VendorProfiles;

  constructor(client: KubeClient, log: Logger, vendors: VendorProfiles) {
    this.#vendors = vendors;
    this.all = vendors.map(({ draDriver, devices }, index) => {
      const informer = new Informer(client, slicesOf(draDriver, devices.identify), log, {
        optional: true,
        fieldSelector: `spec.driver=${draDriver}`,
        cacheName: index === 0 ? undefined : `${RESOURCE_SLICES.plural}/${draDriver}`,
      });
      return {
        informer,
        byNode: informer.index(({ spec }) => [spec.nodeName]),
        withoutNode: informer.index(({ spec }) => (spec.nodeName ? [] : [''])),
      };
    });
  }

  get informers(): Informer<ResourceSlice>[] {
    return this.all.map(({ informer }) => informer);
  }

  get isServed(): boolean {
    return this.all.every(({ informer }) => informer.isServed);
  }

  of(vendor: VendorProfile): SliceCache {
    const cache = this.all[this.#vendors.indexOf(vendor)];
    if (!cache) throw new Error(`the slices of ${vendor.name} are not watched`);
    return cache;
  }

  ofAnyVendor(node: string): ResourceSlice[] {
    return this.all.flatMap(({ byNode }) => byNode.get(node));
  }
}
