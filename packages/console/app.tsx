import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import type { Questions, Stages } from "#server/shapes";
import { locked, reachable } from "./data/client.ts";
import { moment } from "./data/format.ts";
import { type Address, link, useAddress } from "./data/router.ts";
import { outdated, useResource } from "./data/use-resource.ts";
import { ComparePage } from "./pages/compare.tsx";
import { FleetPage, OtherDomain } from "./pages/fleet.tsx";
import { InboxPage } from "./pages/inbox.tsx";
import { NodesPage } from "./pages/nodes.tsx";
import { RunsPage } from "./pages/runs.tsx";
import { SignInPage } from "./pages/sign-in.tsx";
import { SweepPage } from "./pages/sweep.tsx";
import { SweepsPage } from "./pages/sweeps.tsx";
import { Icon } from "./parts/icon.tsx";
import { Empty, focusMain, Notice, Toast } from "./parts/page.tsx";
import { ThemeButton } from "./parts/theme.tsx";
import { RunPage } from "./run/run-page.tsx";

const SECTIONS = { runs: "Runs", inbox: "Inbox", sweeps: "Sweeps", nodes: "Nodes", fleet: "Fleet" } as const;

function Page({ section, id, query }: Address) {
  const [error] = useErrorBoundary() as [unknown, unknown];
  if (error instanceof Error) return <Notice tone="failed">This page could not be shown: {error.message}</Notice>;
  switch (section) {
    case "runs":
      return id === undefined ? <RunsPage query={query} /> : <RunPage id={id} at={Number(query.at) || undefined} />;
    case "compare":
      return <ComparePage a={query.a ?? ""} b={query.b ?? ""} />;
    case "inbox":
      return <InboxPage />;
    case "sweeps":
      return id === undefined ? <SweepsPage /> : <SweepPage id={id} query={query} />;
    case "nodes":
      return <NodesPage />;
    case "fleet":
      return <FleetPage />;
    default:
      return (
        <Empty icon="search" title="There is no such page">
          <a href={link("runs")}>See the runs</a>
        </Empty>
      );
  }
}

function Navigation({ section }: { section: string }) {
  const { data } = useResource<Questions>("questions?limit=100", { everyMs: 3000 });
  const stages = useResource<Stages>("edits?limit=100", { everyMs: 10_000 }).data;
  const open = (data?.questions.length ?? 0) + (stages?.runs.length ?? 0);
  return (
    <nav aria-label="Sections">
      {(Object.keys(SECTIONS) as (keyof typeof SECTIONS)[]).map((name) => (
        <a key={name} href={link(name)} aria-current={name === section ? "page" : undefined}>
          <Icon name={name} />
          {SECTIONS[name]}
          {name === "inbox" && open > 0 && <span class="badge">{open > 99 ? "99+" : open}</span>}
        </a>
      ))}
    </nav>
  );
}

function Outdated() {
  const [oldest] = outdated.use().toSorted((a, b) => a.readAt - b.readAt);
  if (!oldest) return null;
  return (
    <div role="status" aria-label="Out of date">
      <Notice tone="waiting">
        <strong>This page shows how things stood at {moment(oldest.readAt)}.</strong> {oldest.error}
      </Notice>
    </div>
  );
}

export function App() {
  const address = useAddress();
  const [isLocked, isReachable] = [locked.use(), reachable.use()];
  const page = link(address.section, address.id);

  const shown = useRef(page);
  useLayoutEffect(() => {
    if (shown.current === page) return;
    shown.current = page;
    scrollTo(0, 0);
    focusMain();
  }, [page]);

  if (isLocked) return <SignInPage />;
  return (
    <>
      <button class="skip button primary" onClick={focusMain}>
        Skip to the content
      </button>
      <header class="top">
        <a class="brand" href={link("runs")}>
          <img src="console/icon.svg" alt="" width={24} height={24} />
          Troupe
        </a>
        <Navigation section={address.section === "compare" ? "runs" : address.section} />
        <span class="connection" role="status">
          {!isReachable && <span class="pill failed">Reconnecting…</span>}
        </span>
        <ThemeButton />
      </header>
      <main tabIndex={-1}>
        <OtherDomain />
        <Outdated />
        <Page key={page} {...address} />
      </main>
      <Toast />
    </>
  );
}
