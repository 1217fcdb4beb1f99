/** What several kinds of actor need. It imports none of them. */
export * from "./files.ts";
export * from "./json.ts";
export * from "./options.ts";
export * from "./programs.ts";
export * from "./problem-counter.ts";
