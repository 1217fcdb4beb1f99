export const EXIT = { done: 0, failed: 1, refused: 2, unfinished: 3 } as const;
