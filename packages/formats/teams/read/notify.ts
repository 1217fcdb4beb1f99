import { quote, suggest } from "#core";
import type { Channel, Field, NoticeType, NotifyPlan } from "../run/index.ts";
import type { Catalog, Resource } from "./catalog.ts";
import type { ChannelSpec } from "./event-shapes.ts";
import type { Location } from "./location.ts";
import { fieldOf, isWebAddress } from "./values.ts";

const TYPES: string[] = ["TeamSucceeded", "TeamFailed", "TeamTimedOut", "BudgetExceeded"] satisfies NoticeType[];
const DEFAULT_WINDOW_SECONDS = 300;
const NOT_SENT = "no notification is sent";

function templateOf(source: string | undefined, location: Location): Field | undefined {
  return source
    ? fieldOf(source, location, { label: "of this notification", roots: ["event", "team", "run", "agent"] })
    : undefined;
}

function channelOf(catalog: Catalog, spec: ChannelSpec, location: Location): Channel[] {
  const { type } = spec;
  const [address, at] = spec[type] ? [spec[type], location.at(type)] : [spec, location];
  const literal = address.url ?? address.webhookUrl ?? address.webhookURL;
  const key = (["webhookUrlSecretRef", "webhookURLFrom", "webhookUrlFrom", "urlFrom", "urlSecretRef"] as const).find(
    (each) => address[each],
  );
  const url = key && address[key] ? catalog.secret(address[key], at.at(key), NOT_SENT) : literal;
  if (!url || (typeof url === "string" && !isWebAddress(url)))
    return at.warn(`This channel has no http or https URL, so ${NOT_SENT}.`) ?? [];
  const headers = address.headers.map(({ name, value = "", valueFrom }, index): Channel["headers"][number] => [
    name,
    valueFrom ? catalog.secret(valueFrom, at.at("headers", index, "valueFrom"), NOT_SENT) : value,
  ]);
  return [
    {
      type,
      url,
      method: address.method ?? "POST",
      headers,
      template: templateOf(spec.template, location.at("template")),
    },
  ];
}

/** Reads both forms: `channel` with `events`, and `channels` with `on`. */
export function planNotify(catalog: Catalog, { spec, location }: Resource<"Notify">): NotifyPlan {
  const listed = [
    ...spec.on.map((type, index) => ({ type, at: location.at("on", index), template: undefined })),
    ...spec.events.map(({ type, template }, index) => ({
      type,
      at: location.at("events", index, "type"),
      template: templateOf(template, location.at("events", index, "template")),
    })),
  ];
  for (const { type, at } of listed) {
    if (!TYPES.includes(type)) at.warn(`${quote(type)} is never sent.`, { suggestion: suggest(type, TYPES) });
  }
  return {
    channels: [
      ...(spec.channel ? channelOf(catalog, spec.channel, location.at("channel")) : []),
      ...spec.channels.flatMap((channel, index) => channelOf(catalog, channel, location.at("channels", index))),
    ],
    events: new Map(
      listed.length > 0 ? listed.map(({ type, template }) => [type, template]) : TYPES.map((type) => [type, undefined]),
    ),
    windowMs:
      1000 *
      (spec.rateLimiting?.windowSeconds ??
        spec.rateLimitSeconds ??
        (spec.channel && !spec.rateLimiting ? 0 : DEFAULT_WINDOW_SECONDS)),
    maxPerWindow: spec.rateLimiting?.maxPerWindow ?? 1,
  };
}
