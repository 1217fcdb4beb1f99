import { type Context, messageOf, NonRetryableError, quote, type StepInfo, storage } from "#core";
import { redirected } from "../api/settings.ts";
import type { Ending } from "./ending.ts";
import type { Input } from "./input.ts";
import type { Channel, Field, NoticeType, NotifyPlan, TeamPlan } from "./plan.ts";
import { renderField } from "./prompts.ts";
import { tokensOf } from "./record.ts";
import { variableFor } from "./secrets.ts";
import { Texts } from "./template/index.ts";

const DELIVERY = { retry: { attempts: 3, delayMs: 500 }, timeoutMs: 10_000 };

const SUMMARIES: Record<NoticeType, string> = {
  TeamSucceeded: "succeeded",
  TeamFailed: "failed",
  TeamTimedOut: "timed out",
  BudgetExceeded: "went past a budget",
};

/** The closest first: a timeout is a failure too, for those who have not asked to hear of timeouts. */
function typesFor({ fault }: Ending): NoticeType[] {
  if (!fault) return ["TeamSucceeded"];
  const closer: NoticeType[] = fault.reason === "TimedOut" ? ["TeamTimedOut"] : fault.budget ? ["BudgetExceeded"] : [];
  return [...closer, "TeamFailed"];
}

function noticeOf(
  ctx: Context,
  plan: TeamPlan,
  input: Input,
  event: NoticeType,
  { output, fault, usage, elapsedMs }: Ending,
) {
  const { name = "", tokens = 0, used = 0, resetsInMinutes = 0 } = fault?.budget ?? {};
  const console = process.env.TROUPE_CONSOLE_URL?.replace(/\/+$/, "");
  return {
    event,
    team: { name: plan.name },
    run: {
      name: ctx.runId,
      dashboardUrl: console ? `${console}/#/runs/${encodeURIComponent(ctx.runId)}` : "",
      spec: { input },
      status: {
        phase: fault ? "Failed" : "Succeeded",
        output,
        message: fault?.message ?? "",
        failedStep: fault?.step ?? "",
        durationSeconds: Math.round(elapsedMs / 1000),
        totalTokenUsage: tokensOf(usage),
        totalCostUSD: usage.costUsd,
      },
    },
    agent: {
      name,
      spec: { limits: { maxDailyTokens: tokens } },
      status: { dailyTokensUsed: used, budgetResetsInMinutes: resetsInMinutes },
    },
  };
}

type Notice = ReturnType<typeof noticeOf>;

/** Keeps a user's or a model's text from mentioning people or making links. */
const forSlack = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function textOf(ctx: Context, notice: Notice, template: Field | undefined, escape: (text: string) => string): string {
  const { event, team, run } = notice;
  try {
    if (template)
      return renderField(template, { ...notice, run: { ...run, spec: { input: new Texts(run.spec.input) } } }, escape);
  } catch (error) {
    ctx.log.warn(`${messageOf(error)} A plain notification is sent in its place.`);
  }
  return escape(`The run ${run.name} of the team ${team.name} ${SUMMARIES[event]}. ${run.status.message}`.trim());
}

/** Its errors are stored, so they never name the address, which is the channel's secret. */
async function post(
  ctx: Context,
  { secrets }: TeamPlan,
  channel: Channel,
  body: string,
  { key, signal }: StepInfo,
): Promise<void> {
  const reveal = async (wanted: Channel["url"]) => {
    const value = await secrets.find(ctx, wanted);
    if (value !== undefined || typeof wanted === "string") return value?.trim() ?? "";
    throw new NonRetryableError(`this node has no Secret ${quote(wanted.name)}, and no ${variableFor(wanted)}`);
  };
  const url = redirected(ctx, await reveal(channel.url));
  const headers: Record<string, string> = { "content-type": "application/json", "idempotency-key": key };
  for (const [name, value] of channel.headers) headers[name.toLowerCase()] = await reveal(value);
  const response = await fetch(url, { method: channel.method, headers, body, signal, redirect: "manual" }).catch(() => {
    throw new Error("its address cannot be reached");
  });
  await response.body?.cancel();
  const { ok, status } = response;
  if (!ok) throw new (status === 429 || status >= 500 ? Error : NonRetryableError)(`its server answered ${status}`);
}

/** A sweep of a hundred forks must not send a hundred notifications, nor use up those of real runs. */
const isMuted = (ctx: Context) => ctx.fork?.actors === false;

function withinRate(ctx: Context, register: string, { windowMs, maxPerWindow }: NotifyPlan): Promise<boolean> {
  return ctx.step("limit notifications", async ({ key }) => {
    if (isMuted(ctx)) return true;
    const now = ctx.now();
    const sent = await ctx.service(storage).update(register, (stored) => {
      const recent = (Array.isArray(stored) ? (stored as [string, number][]) : []).filter(
        ([, at]) => at > now - windowMs,
      );
      return recent.length >= maxPerWindow || recent.some(([id]) => id === key)
        ? recent
        : [...recent, [key, now] as const];
    });
    return sent.some(([id]) => id === key);
  });
}

/** Tells the team's channels how its run ended. A notification that cannot be sent does not fail the run. */
export async function notify(ctx: Context, plan: TeamPlan, ending: Ending): Promise<void> {
  const settings = plan.notify;
  const type = typesFor(ending).find((each) => settings?.events.has(each));
  if (!settings || !type) return;
  if (settings.windowMs > 0 && !(await withinRate(ctx, `teams/notified/${plan.name}/${type}`, settings))) {
    return ctx.emit("team.notification", { type, sent: false, reason: "It is past the rate limit." });
  }
  const notice = noticeOf(ctx, plan, (await ctx.shared.get<Input>("input")) ?? {}, type, ending);
  for (const channel of settings.channels) {
    const isSlack = channel.type === "slack";
    const text = textOf(ctx, notice, settings.events.get(type) ?? channel.template, isSlack ? forSlack : String);
    const body = JSON.stringify(isSlack ? { text } : { text, ...notice });
    try {
      const muted = await ctx.step("notify", (step) => isMuted(ctx) || post(ctx, plan, channel, body, step), DELIVERY);
      ctx.emit("team.notification", muted ? { type, sent: false, reason: "The run is a fork." } : { type, sent: true });
    } catch (error) {
      const reason = `The ${channel.type} channel of ${quote(plan.name)} was not notified: ${messageOf(error)}.`;
      ctx.log.warn(reason);
      ctx.emit("team.notification", { type, sent: false, reason });
    }
  }
}
