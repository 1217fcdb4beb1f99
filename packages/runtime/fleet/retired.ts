import type { Storage } from "#core";

const NAME = "retired boards";

const namesIn = (stored: unknown) => (stored ?? []) as string[];

/** The boards that the hub no longer lists or listens to, even while a server has yet to drop their logins. */
export class RetiredBoards {
  constructor(private readonly storage: Storage) {}

  async read(): Promise<ReadonlySet<string>> {
    return new Set(namesIn(await this.storage.read(NAME)));
  }

  async set(board: string, isRetired: boolean): Promise<void> {
    const others = (stored: unknown) => namesIn(stored).filter((name) => name !== board);
    await this.storage.update(NAME, (stored) => (isRetired ? [...others(stored), board] : others(stored)));
  }
}
