// The parts of DMTF's Redfish schemas that composition needs.
import * as z from 'zod';

export const linkSchema = z
  .object({ '@odata.id': z.string().startsWith('/') })
  .transform((link) => link['@odata.id']);

const links = z.array(linkSchema).optional();
const text = z.string().nullish();
const action = z.object({ target: z.string().startsWith('/') }).optional();
const status = z.object({ State: text, Health: text }).nullish();

export const rootSchema = z.object({
  Systems: linkSchema,
  CompositionService: linkSchema,
  Links: z.object({ Sessions: linkSchema.optional() }).optional(),
});

export const serviceSchema = z.object({
  ServiceEnabled: z.boolean().nullish(),
  ResourceBlocks: linkSchema,
});

export const collectionSchema = z.object({
  Members: z.array(linkSchema),
  'Members@odata.nextLink': text,
});

export const systemSchema = z.object({
  Id: text,
  Name: text,
  HostName: text,
  UUID: text,
  PowerState: text,
  Links: z.object({ ResourceBlocks: links }).optional(),
  Actions: z
    .object({
      '#ComputerSystem.AddResourceBlock': action,
      '#ComputerSystem.RemoveResourceBlock': action,
    })
    .optional(),
});

export const blockSchema = z.object({
  ResourceBlockType: z.array(z.string()),
  Status: status,
  CompositionStatus: z.object({ CompositionState: text, Reserved: z.boolean().nullish() }),
  Processors: links,
  Links: z.object({ ComputerSystems: links, Zones: links }).optional(),
});

export const processorSchema = z.object({ ProcessorType: text, Model: text, Status: status });

const messages = z.array(z.object({ MessageId: text, Message: text })).nullish();

export const taskSchema = z.object({ TaskState: z.string(), TaskStatus: text, Messages: messages });

export const errorSchema = z.object({
  error: z.object({ code: text, message: text, '@Message.ExtendedInfo': messages }),
});

export function describeMessages(list: z.infer<typeof messages>): string {
  const describe = ({ MessageId, Message }: NonNullable<typeof list>[number]) =>
    `${MessageId?.split('.').at(-1) ?? ''} ${Message ?? ''}`.trim();
  return (list ?? []).map(describe).join('; ');
}

/** The reason in an error reply, if it has Redfish's shape. */
export function reasonIn(json: unknown): string | undefined {
  if (!z.validate(errorSchema, json)) return undefined;
  const { error } = errorSchema.parse(json);
  return describeMessages(error['@Message.ExtendedInfo']) || `${error.code} ${error.message}`;
}
