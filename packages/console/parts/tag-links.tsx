import { labelPairs } from "../data/format.ts";

/** A run's tags, each of which leads to the runs that have it. `to` is given `NAME=VALUE`. */
export const TagLinks = ({ tags, to }: { tags?: Record<string, string>; to: (tag: string) => string }) => (
  <>
    {labelPairs(tags).map((tag) => (
      <a key={tag} class="tag" href={to(tag)} title={`Find all that has ${tag}`}>
        {tag}
      </a>
    ))}
  </>
);
