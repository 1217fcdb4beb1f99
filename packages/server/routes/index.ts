import type { Route } from "../route.ts";
import { backupRoutes } from "./backup.ts";
import { clusterRoutes } from "./cluster.ts";
import { conversationRoutes } from "./conversations.ts";
import { diffRoutes } from "./diff.ts";
import { editRoutes } from "./edits.ts";
import { erasingRoutes } from "./erasing.ts";
import { eventRoutes } from "./events.ts";
import { experimentRoutes } from "./experiments.ts";
import { runRoutes } from "./runs.ts";
import { steeringRoutes } from "./steering.ts";

export const ROUTES: Route[] = [
  ...runRoutes,
  ...eventRoutes,
  ...steeringRoutes,
  ...erasingRoutes,
  ...conversationRoutes,
  ...editRoutes,
  ...diffRoutes,
  ...experimentRoutes,
  ...clusterRoutes,
  ...backupRoutes,
];
