import type { Logger } from 'pino';
import { clock } from '../../../model/clock.ts';
import {
  type DescribedDevice,
  type DeviceProperties,
  type Selectors,
} from '../../../model/resources/device-selection.ts';
import type { DeviceRequest } from '../../../model/resources/dra.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import type { OnDemandModel } from '../../../model/settings/on-demand-settings.ts';
import { MINUTE } from '../../../model/time.ts';
import type { VendorProfile } from '../../../vendors/vendor-profile.ts';
import { couldServe } from '../../active-checks/device-fit.ts';
import { readClassSelectors, readDevicesOn } from '../../cache/described-devices.ts';
import type { Sources } from '../../cache/sources.ts';
import { describePlaceholder } from '../placeholder.ts';
import { storedSampleOf } from '../write-offers.ts';

/** A driver's upgrade changes the values. */
const SAMPLE_LIFE_MS = 10 * MINUTE;
const MOST_VERDICTS = 1000;

type CatalogContext = Pick<Sources, 'view' | 'settings' | 'reader'> & { log: Logger };

/** What the scheduler sees of each model of GPU, real or on offer, and which requests select it. */
export class Catalog {
  readonly #context: CatalogContext;
  readonly #vendor: VendorProfile;
  /** One real GPU for each of the driver's names for a model. */
  readonly #samples = new Map<string, DescribedDevice>();
  /** The same names, by the fabric's. */
  readonly #products = new Map<string, string>();
  /** By the fabric's name. They outlast an offer that is deleted. */
  readonly #lastSamples = new Map<string, DeviceProperties>();
  readonly #verdicts = new Map<string, { models: string[]; products: string[] }>();
  #basisOfVerdicts = '';
  #placeholders = new Map<string, DeviceProperties>();
  #classes = new Map<string, Selectors>();
  #readAt = -Infinity;
  #lacksClass = false;
  #mayLackSample = true;

  constructor(context: CatalogContext, vendor: VendorProfile) {
    this.#context = context;
    this.#vendor = vendor;
    const { view } = context;
    view.gpus.onChange((gpu) => {
      const product = gpu?.status?.model;
      this.#mayLackSample ||= product !== undefined && !this.#samples.has(product);
    });
    view.resources.onChange((resource) => {
      this.#mayLackSample ||= resource !== undefined && !this.#products.has(resource.spec.model);
    });
  }

  placeholderOf(model: string): DeviceProperties {
    return this.#placeholders.get(model) ?? { attributes: {} };
  }

  /** A real GPU of the model, if one has ever been seen. */
  sampleOf({ model, attributes }: OnDemandModel): DeviceProperties | undefined {
    const product = this.#products.get(model) ?? attributes.productName;
    const sample = typeof product === 'string' ? this.#samples.get(product) : undefined;
    const known =
      sample ??
      this.#lastSamples.get(model) ??
      storedSampleOf(this.#context.view, this.#vendor, model);
    if (known) this.#lastSamples.set(model, known);
    return known;
  }

  productOf(model: string): string | undefined {
    return this.#products.get(model) ?? this.placeholderOf(model).attributes.productName?.string;
  }

  nodesWithGpus(): string[] {
    const { byNode } = this.#context.view.slices.of(this.#vendor);
    return byNode
      .keys()
      .filter((node) => byNode.get(node).some(({ spec }) => spec.devices?.length));
  }

  /** The models on offer, and the real GPUs, that a request may select. */
  selectedBy(request: DeviceRequest): { models: string[]; products: string[] } {
    const { deviceClassName = '', selectors } = request;
    this.#lacksClass ||= !this.#classes.has(deviceClassName);
    const key = JSON.stringify([deviceClassName, selectors]);
    const selected = (devices: Map<string, DeviceProperties>) =>
      [...devices].flatMap(([name, device]) => {
        const taken = [{ ...device, name }];
        const offer = { driver: this.#vendor.draDriver, classes: this.#classes, taken, others: [] };
        return couldServe(offer, { deviceClassName, selectors }) ? name : [];
      });
    const verdict = this.#verdicts.get(key) ?? {
      models: selected(this.#placeholders),
      products: selected(this.#samples),
    };
    if (this.#verdicts.size >= MOST_VERDICTS) this.#verdicts.clear();
    this.#verdicts.set(key, verdict);
    return verdict;
  }

  async refresh(): Promise<void> {
    const { reader, settings } = this.#context;
    const ageMs = clock.now() - this.#readAt;
    const isOld = ageMs >= SAMPLE_LIFE_MS;
    const needsClasses = isOld || (this.#lacksClass && ageMs >= settings.retryDelay);
    if (!needsClasses && !this.#mayLackSample) return;

    this.#mayLackSample = false;
    try {
      if (needsClasses) this.#classes = await readClassSelectors(reader);
      await this.#readSamples(needsClasses);
    } catch (error) {
      this.#mayLackSample = true;
      throw error;
    }
    if (needsClasses) this.#readAt = clock.now();
    this.#lacksClass &&= !needsClasses;
    this.#placeholders = new Map(settings.onDemand.map((one) => [one.model, this.#describe(one)]));
    // A GPU that can give no sample, such as a partitioned one, has this run at each of its changes.
    const basis = JSON.stringify([[...this.#classes], [...this.#samples], [...this.#placeholders]]);
    if (basis !== this.#basisOfVerdicts) this.#verdicts.clear();
    this.#basisOfVerdicts = basis;
  }

  #describe(model: OnDemandModel): DeviceProperties {
    return describePlaceholder({
      driver: this.#vendor.draDriver,
      model,
      base: this.#vendor.devices.placeholderAttributes ?? {},
      real: this.sampleOf(model),
      others: [...this.#samples.values()],
    });
  }

  async #readSamples(isAll: boolean): Promise<void> {
    const { view } = this.#context;
    for (const { spec, status } of view.resources.all()) {
      const product = status?.device_id && view.gpu(status.device_id)?.status?.model;
      if (product && product !== this.#products.get(spec.model)) this.#learn(spec.model, product);
    }
    const read = new Set(isAll ? [] : this.#samples.keys());
    for (const { status } of view.gpus.all()) {
      if (!status?.model || read.has(status.model) || !this.#isPublishedWhole(status)) continue;
      const devices = await this.#devicesOn(status.node);
      const sample = devices.find(({ name }) => name === status.devices[0]?.device);
      if (!sample) continue;
      read.add(status.model);
      this.#samples.set(status.model, sample);
    }
    if (this.#samples.size > 0) return;
    // No agent has reported a GPU, and claims may work all the same.
    const [node] = this.nodesWithGpus();
    const [sample] = node ? await this.#devicesOn(node) : [];
    if (sample) this.#samples.set('', sample);
  }

  #learn(model: string, product: string): void {
    const { settings, log } = this.#context;
    const given = settings.onDemand.find((one) => one.model === model)?.attributes.productName;
    if (given && given !== product && !this.#products.has(model))
      log.warn(
        { model, given, product },
        "a GPU's productName is not the one in onDemand, and is offered in its place",
      );
    this.#products.set(model, product);
  }

  #isPublishedWhole({ node, uuid, devices, retiredAt }: GpuStatus): boolean {
    const { view } = this.#context;
    const [device] = devices;
    if (retiredAt || device?.driver !== this.#vendor.draDriver) return false;
    if (this.#vendor.devices.isPartition(device.device)) return false;
    return view.published(node).uuidOf(device) === uuid;
  }

  #devicesOn(node: string): Promise<DescribedDevice[]> {
    return readDevicesOn(this.#context.reader, this.#vendor.draDriver, node);
  }
}
