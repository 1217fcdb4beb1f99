import { whole } from "../data/format.ts";

interface ShowMoreProps {
  what: string;
  shown: number;
  total: number;
  onShow: (count: number) => void;
}

/** The way to the rest of a list that is cut. */
export const ShowMore = ({ what, shown, total, onShow }: ShowMoreProps) =>
  total > shown ? (
    <button class="more" onClick={() => onShow(shown * 4)}>
      Show more {what} ({whole(total - shown)} left)
    </button>
  ) : null;
